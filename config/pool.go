package config

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/executor"
)

// A Pool is an executor whose settings can change while it runs. It is safe for concurrent use.
type Pool struct {
	*executor.Executor

	// Fixed by New: what the options alone gave, to go back to when a key is removed.
	baseLimits executor.Limits
	baseSized  bool

	rules atomic.Pointer[rules] // written under mu

	mu       sync.Mutex
	settings Settings
}

// New returns a running pool. The settings' name, workers and queue override those of opts.
//
// Layers in opts, such as tracing, Fallback and Cache, come first, in the order given. Inside them
// come the tenant's rate and bulkhead, and then the job name's rate, bulkhead, retry, breaker and
// timeout. So a fallback sees every refusal, and a cached result costs no token.
func New(s Settings, opts ...executor.Option) (*Pool, error) {
	s, err := s.checked()
	if err != nil {
		return nil, err
	}
	p := new(Pool)
	p.rules.Store(newRules(s))
	opts = slices.Concat(
		[]executor.Option{executor.WithMiddleware(p.priorities())}, opts,
		[]executor.Option{executor.WithMiddleware(p.policies()...)},
	)
	if s.Name != "" {
		opts = append(opts, executor.WithName(s.Name))
	}
	if p.Executor, err = executor.New(opts...); err != nil {
		return nil, err
	}
	p.baseLimits, p.baseSized = p.Limits(), p.Sized()
	if err := p.resize(Settings{}, s); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.settings = s
	return p, nil
}

// checked returns a copy of s that shares no memory with it, or what Parse would say is wrong.
func (s Settings) checked() (Settings, error) { return read(fileCodec.write(s)) }

// Apply replaces all the settings, or returns an error and changes none. It drops no job, and keeps
// breakers' counts, tokens and places in bulkheads. A key that is left out goes back to its default.
//
// Limits hold for the jobs submitted from now on, and a timeout for the attempts that start. A
// smaller pool, queue or bulkhead drains to its new size. A bulkhead that is new does not count the
// jobs already in flight. Forcing a breaker clears it. The name stays if it is left out.
//
// Observers are told "settings.applied", with what has changed, or "settings.refused".
func (p *Pool) Apply(s Settings) error {
	changes, err := p.replace(s)
	if err != nil {
		return p.refused(err)
	}
	p.Announce(executor.Event{Name: "settings.applied", Text: changes})
	return nil
}

// Reload applies the settings of a file. If it cannot be read, observers are told as by [Pool.Apply].
func (p *Pool) Reload(path string) error {
	s, err := Load(path)
	if err != nil {
		return p.refused(err)
	}
	return p.Apply(s)
}

func (p *Pool) refused(err error) error {
	p.Announce(executor.Event{Name: "settings.refused", Text: err.Error()})
	return err
}

func (p *Pool) replace(s Settings) (changes string, err error) {
	if s, err = s.checked(); err != nil {
		return "", err
	}
	if s.Name != "" && s.Name != p.Name() {
		return "", fault{key: "name", cause: fmt.Sprintf("it cannot change from %.80q to %.80q without a restart", p.Name(), s.Name)}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.Name = p.settings.Name
	if err := p.resize(p.settings, s); err != nil {
		return "", err
	}
	p.rules.Store(newRules(s))
	changes = describeChanges(p.settings, s)
	p.settings = s
	return changes, nil
}

// resize sets only the sizes that differ, so that the others keep what SetLimits has made of them.
// If it fails it has changed nothing.
func (p *Pool) resize(from, to Settings) error {
	workersDiffer := from.Workers != to.Workers
	queueDiffers := (from.Queue == nil) != (to.Queue == nil) || valueOf(from.Queue) != valueOf(to.Queue)
	if !workersDiffer && !queueDiffers {
		return nil
	}
	limits := p.Limits()
	if workersDiffer && to.Workers > 0 {
		limits.Core, limits.Max = to.Workers, to.Workers
	} else if workersDiffer && p.baseSized {
		limits.Core, limits.Max = p.baseLimits.Core, p.baseLimits.Max
	}
	if queueDiffers && to.Queue != nil {
		limits.Queue = *to.Queue
	} else if queueDiffers {
		limits.Queue = p.baseLimits.Queue
	}
	if err := p.SetLimits(limits); err != nil {
		return fault{key: "workers and queue", cause: err.Error()}
	}
	if workersDiffer {
		p.SetSized(to.Workers > 0 || p.baseSized)
	}
	return nil
}
