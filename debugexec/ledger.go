package debugexec

import (
	"sync"

	"github.com/penstock-go/penstock/executor"
)

// How many names and tenants are told apart. The rest are counted together.
const (
	maxNames   = 100
	maxTenants = 200
)

type nameTable = table[nameTally, *nameTally]

// A ledger sums up the jobs that ended in some span of time, by name and by tenant.
type ledger struct {
	names   nameTable
	tenants table[tenantTally, *tenantTally]
}

func (l *ledger) add(other *ledger) {
	l.names.add(&other.names, maxNames)
	l.tenants.add(&other.tenants, maxTenants)
}

// An inbox counts jobs as they end. It is all that a job pays for, so it reads no clock, sorts
// nothing, and has stripes, so that one job need not wait for another.
type inbox struct{ stripes [4]stripe }

type stripe struct {
	sync.Mutex
	ledger
}

func (in *inbox) record(j *executor.Job, r *executor.Result) {
	why := causeOf(r) // it calls the error's methods, so not under the lock
	s := in.lock(j.ID)
	// Half of the rows are held by the heaviest keys, and half are free for newcomers.
	s.names.row(j.Name, 2*maxNames).record(r, why)
	if j.Tenant != "" {
		s.tenants.row(j.Tenant, 2*maxTenants).record(r)
	}
	s.Unlock()
}

// lock prefers the first stripes, so that the others take no memory unless jobs really collide.
func (in *inbox) lock(jobID uint64) *stripe {
	for i := range in.stripes {
		if s := &in.stripes[i]; s.TryLock() {
			return s
		}
	}
	s := &in.stripes[jobID%uint64(len(in.stripes))]
	s.Lock()
	return s
}

// drain returns what was recorded since it was last called.
func (in *inbox) drain() *ledger {
	all := new(ledger)
	for i := range in.stripes {
		s := &in.stripes[i]
		s.Lock()
		all.add(&s.ledger)
		s.names.reset(maxNames)
		s.tenants.reset(maxTenants)
		s.Unlock()
	}
	return all
}
