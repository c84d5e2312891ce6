package queue_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/queue"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.steps", "80")
	m.Run()
}

// An item came at the time that is its id.
type item struct {
	id, class int
	slot      container.Slot
	ticket    queue.Ticket[*item]
}

func (i *item) ID() uint64            { return uint64(i.id) }
func (i *item) Slot() *container.Slot { return &i.slot }

func (i *item) Ticket() *queue.Ticket[*item] {
	if i.ticket.Empty() {
		return nil
	}
	return &i.ticket
}

func where(items []*item, keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(i *item) bool { return !keep(i) })
}

func TestClassesAgreeWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			q                queue.Queue[*item]
			classes          [2]queue.Class[*item]
			waiting, running []*item
			now              int
		)
		classes[0].Init(&q)
		classes[1].Init(&q)
		eligible := func(i *item) bool {
			ahead := where(slices.Concat(running, waiting), func(o *item) bool { return o.ticket.Key == i.ticket.Key })
			return i.ticket.Key == "" || ahead[0] == i
		}
		busy := func(i *item) int {
			return len(where(running, func(o *item) bool { return o.ticket.Tenant == i.ticket.Tenant }))
		}
		take := func(t *rapid.T, from *[]*item) *item {
			if len(*from) == 0 {
				t.Skip()
			}
			at := rapid.IntRange(0, len(*from)-1).Draw(t, "at")
			i := (*from)[at]
			*from = slices.Delete(*from, at, at+1)
			return i
		}
		push := func(t *rapid.T) {
			now++
			i := &item{id: now, class: rapid.IntRange(0, 1).Draw(t, "class"), ticket: queue.Ticket[*item]{
				Priority:  rapid.IntRange(-1, 1).Draw(t, "priority"),
				Tenant:    rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "tenant"),
				Key:       rapid.SampledFrom([]string{"", "", "k", "l"}).Draw(t, "key"),
				Sheddable: rapid.Bool().Draw(t, "sheddable"),
			}}
			classes[i.class].Push(i, i.Ticket(), time.Duration(now))
			waiting = append(waiting, i)
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": push, "push more": push,
			"serve": func(t *rapid.T) {
				c := &classes[rapid.IntRange(0, 1).Draw(t, "class")]
				if i := c.Next(false); i != nil {
					c.Serve(i, i.Ticket(), time.Duration(now))
					q.Start(i, i.Ticket())
					q.Charge(i.ticket.Tenant, 1)
					waiting, running = where(waiting, func(o *item) bool { return o != i }), append(running, i)
				}
			},
			"finish": func(t *rapid.T) {
				i := take(t, &running)
				q.Charge(i.ticket.Tenant, -1)
				q.Finish(i, i.Ticket())
			},
			"cancel": func(t *rapid.T) {
				i := take(t, &waiting)
				classes[i.class].Remove(i, i.Ticket())
				q.Finish(i, i.Ticket())
			},
			"": func(t *rapid.T) {
				for n := range classes {
					c, all := &classes[n], where(waiting, func(i *item) bool { return i.class == n })
					ready, next := where(all, eligible), c.Next(false)
					if c.Len() != len(all) || c.Eligible() != len(ready) || slices.Contains(ready, next) != (len(ready) > 0) {
						t.Fatal("the wrong items are waiting or eligible")
					}
					for _, i := range ready {
						if a, b := &i.ticket, &next.ticket; a.Priority > b.Priority ||
							a.Priority == b.Priority && (busy(i) < busy(next) || a.Tenant == b.Tenant && i.id < next.id) {
							t.Fatalf("item %d goes before %d", next.id, i.id)
						}
					}
					checkShedding(t, c, where(all, func(i *item) bool { return i.ticket.Sheddable }), now)
				}
			},
		})
	})
}

func checkShedding(t *rapid.T, c *queue.Class[*item], sheddable []*item, now int) {
	got, _ := c.Overdue(time.Duration(now), 5, false)
	slices.SortFunc(got, func(a, b *item) int { return a.id - b.id })
	if !slices.Equal(got, where(sheddable, func(i *item) bool { return now-i.id >= 5 })) {
		t.Fatal("the wrong items are overdue")
	}
	victim := c.Victim(&queue.Ticket[*item]{Priority: 2}, false)
	if slices.Contains(sheddable, victim) != (len(sheddable) > 0) || c.Victim(&queue.Ticket[*item]{Priority: -2}, true) != nil {
		t.Fatal("only a Sheddable item gives way, and never to a lower priority")
	}
	for _, i := range sheddable {
		peer := i.ticket.Priority == victim.ticket.Priority && i.ticket.Tenant == victim.ticket.Tenant
		if i.ticket.Priority < victim.ticket.Priority || peer && i.id < victim.id {
			t.Fatalf("item %d gives way before %d", victim.id, i.id)
		}
		if c.Stale(i, time.Duration(now-2)) != (peer && i.id < now-2) {
			t.Fatalf("Stale is wrong for item %d", i.id)
		}
	}
}
