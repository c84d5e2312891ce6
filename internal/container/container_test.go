package container_test

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/internal/container"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

type item struct {
	rank, index int
	slot        container.Slot
	node        container.Node[item]
}

type byRank struct{}

func (byRank) Before(a, b *item) bool { return a.rank < b.rank }
func (byRank) Index(i *item) *int     { return &i.index }

func TestListDequeAndHeapAgreeWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			list  container.List[item]
			deque container.Deque[*item]
			heap  container.Heap[item, byRank]
			want  []*item
		)
		// A few batches are large enough to make the containers grow and shrink.
		batch := rapid.SampledFrom([]int{1, 1, 1, 2, 2, 3, 5, 9, 100, 2500})
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for n := range min(batch.Draw(t, "n"), 3000-len(want)) {
					i := &item{rank: (len(want) + n) * 7919 % 101}
					list.PushBack(i, &i.node)
					i.slot = deque.PushBack(i)
					heap.Set(i, true)
					want = append(want, i)
				}
			},
			"remove": func(t *rapid.T) {
				stride := rapid.IntRange(0, 50).Draw(t, "stride")
				for n := range min(batch.Draw(t, "n"), len(want)) {
					at := (n + 1) * stride % len(want)
					list.Remove(&want[at].node)
					deque.Remove(want[at].slot, func(i *item) *container.Slot { return &i.slot })
					heap.Set(want[at], false)
					want = slices.Delete(want, at, at+1)
				}
			},
			"rerank": func(t *rapid.T) {
				if len(want) > 0 {
					i := want[rapid.IntRange(0, len(want)-1).Draw(t, "at")]
					i.rank = rapid.IntRange(-50, 150).Draw(t, "rank")
					heap.Set(i, true)
				}
			},
			"": func(t *rapid.T) {
				n := len(want)
				if list.Len() != n || deque.Len() != n || heap.Len() != n || !slices.Equal(slices.Collect(list.All), want) || !slices.Equal(slices.Collect(deque.All), want) {
					t.Fatal("the items differ")
				}
				var front, back *item
				if n > 0 {
					front, back = want[0], want[n-1]
				}
				if list.Front() != front || deque.Front() != front || list.Back() != back || deque.Back() != back {
					t.Fatal("the ends differ")
				}
				if slices.ContainsFunc(want, func(i *item) bool { return i.rank < heap.Top().rank }) {
					t.Fatal("the top of the heap is not its least item")
				}
			},
		})
	})
}

func TestTableAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table container.Table[int, int]
		want := map[int]*int{}
		forKeys := func(f func(key int)) func(*rapid.T) {
			return func(t *rapid.T) {
				first := rapid.IntRange(0, 20).Draw(t, "first")
				for n := range rapid.IntRange(1, 150).Draw(t, "n") {
					if f(first + n); table.Get(first+n) != want[first+n] {
						t.Fatalf("key %d has the wrong entry", first+n)
					}
				}
				if table.Len() != len(want) || !maps.Equal(maps.Collect(table.All), want) {
					t.Fatal("the entries differ")
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"open": forKeys(func(key int) {
				if entry, made := table.Open(key); made != (want[key] == nil) {
					t.Fatalf("key %d: made is %t", key, made)
				} else if made {
					want[key] = entry
				}
			}),
			"delete": forKeys(func(key int) {
				table.Delete(key)
				delete(want, key)
			}),
			"release": forKeys(func(key int) {
				if table.Release(key) {
					delete(want, key)
				}
			}),
		})
	})
}
