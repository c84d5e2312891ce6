package policies

import (
	"context"
	"errors"
	"strconv"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// A Store is where a [Cache] keeps values. It decides their expiry and number, and is called
// concurrently.
type Store[T any] interface {
	Get(key string) (T, bool)
	Set(key string, value T)
}

// Cache answers a job whose result is a T from s, and stores the result of one that runs and
// succeeds. It stores no error, no nil interface value, and nothing that another layer answered. It
// leaves alone a job with another result type or an empty key. The keys that s sees have the job's
// name and tenant in them.
//
// Concurrent misses of one key share one run, and its value or error; those that wait take no Worker
// or queue slot. If the caller of the run gives up, one of the others runs instead. Past 10,000 waiting
// for one run, jobs run by themselves. So does a task's job while the shared run has not started,
// since the task may hold the Worker that it needs. A job that shares an error never ran, and so
// counts as refused.
func Cache[T any](s Store[T], key func(executor.Job) string) executor.Middleware {
	const name = "cache"
	if s == nil || key == nil {
		return invalid(name, errors.New("the store or the key function is nil"))
	}
	c := &cache[T]{store: s, keyOf: key}
	return executor.Middleware{Name: name, Admit: c.admit, Around: c.around, Done: c.done}
}

type cache[T any] struct {
	store   Store[T]
	keyOf   func(executor.Job) string
	flights flights[T]
}

func (c *cache[T]) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	if _, isT := executor.ValueOf[T](job); !isT {
		return ctx, nil
	}
	key := c.keyOf(job)
	if key == "" {
		return ctx, nil
	}
	// With the lengths, no two jobs can spell the same key.
	key = strconv.Itoa(len(job.Name)) + ":" + job.Name + ":" + strconv.Itoa(len(job.Tenant)) + ":" + job.Tenant + ":" + key
	if c.answer(job, key) {
		return ctx, nil
	}
	nested := isNested(ctx, job)
	ctx, shared := c.join(ctx, job, key, nested)
	if shared == nil {
		return ctx, nil
	}
	return ctx, executor.Defer(func(ctx context.Context, job executor.Job) (context.Context, error) {
		return c.follow(ctx, job, shared, nested)
	})
}

func (c *cache[T]) answer(job executor.Job, key string) bool {
	value, ok := c.store.Get(key)
	return ok && executor.Answer(job, value)
}

// join returns the run to wait for, or nil if the job is answered or has to run.
func (c *cache[T]) join(ctx context.Context, job executor.Job, key string, nested bool) (context.Context, *flight[T]) {
	f, leads := c.flights.join(ctx, job, key, nested)
	if !leads {
		return ctx, f
	}
	admitted := false
	defer func() {
		if !admitted { // the store panicked, so there will be no Done
			c.flights.land(f)
		}
	}()
	c.answer(job, key) // a run may have ended since the miss
	admitted = true
	return f, nil
}

// follow waits for other jobs' runs, until one has a result for this job or it has to run itself.
func (c *cache[T]) follow(ctx context.Context, job executor.Job, f *flight[T], nested bool) (context.Context, error) {
	// A refusal may be for that job's priority or deadline. Two in a row are not.
	for refused := false; f != nil; ctx, f = c.join(ctx, job, f.key, nested) {
		telemetry.Event(ctx, "cache.waiting")
		switch err := f.wait(ctx); {
		case err != nil:
			return ctx, err
		case !f.shareable:
		case f.err == nil && any(f.value) == nil: // as from a handler that wrote its own response
			return ctx, nil
		case f.err == nil:
			executor.Answer(job, f.value)
			return ctx, nil
		case refused || !executor.NotStarted(f.err):
			return ctx, f.err
		default:
			refused = true
		}
	}
	return ctx, nil
}

func (c *cache[T]) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		if f := c.flights.ledBy(ctx, job); f != nil {
			f.started.Store(true)
		}
		return next(ctx, job)
	}
}

func (c *cache[T]) done(ctx context.Context, job executor.Job, result executor.Result) {
	f := c.flights.ledBy(ctx, job)
	if f == nil {
		return
	}
	defer c.flights.land(f)
	gaveUp := result.Blamed == executor.Caller || result.Blamed == executor.Client ||
		result.AnsweredBy != "" && f.Err() != nil // a fallback has hidden it
	f.value, _ = executor.ValueOf[T](job)
	f.err, f.shareable = result.Err, !gaveUp
	if result.Err == nil && result.AnsweredBy == "" && any(f.value) != nil {
		c.store.Set(f.key, f.value)
	}
}
