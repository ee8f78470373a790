package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestWhoGetsWhat(t *testing.T) {
	p, pq := []string{"p"}, []string{"p", "q"}
	for name, c := range map[string]struct {
		offers map[string]offer
		want   map[string][]string
	}{
		"a pipeline that moves waits for its holder": {
			map[string]offer{"a": {Pipelines: pq, Holds: pq}, "b": {Pipelines: pq}}, map[string][]string{"a": {"q"}}},
		"only a process that lists a pipeline gets it": {
			map[string]offer{"a": {Pipelines: pq}, "b": {Pipelines: p}}, map[string][]string{"a": {"q"}, "b": p}},
		"a stale claim loses": {
			map[string]offer{"a": {Pipelines: p, Holds: p, Generation: 1}, "b": {Pipelines: p, Holds: p, Generation: 2}}, map[string][]string{"b": p}},
		"a process that is stopping keeps others out until it is done": {
			map[string]offer{"a": {Holds: p}, "b": {Pipelines: pq}}, map[string][]string{"b": {"q"}}},
		"a process that failed is passed over, although it is idle": {
			map[string]offer{"a": {Pipelines: p, FailedAgo: map[string]int64{"p": 5}}, "b": {Pipelines: pq, Holds: pq}}, map[string][]string{"b": {"q", "p"}}},
		"processes that have all failed take turns": {
			map[string]offer{"a": {Pipelines: p, FailedAgo: map[string]int64{"p": 0}}, "b": {Pipelines: p, FailedAgo: map[string]int64{"p": 9}}}, map[string][]string{"b": p}},
	} {
		got := assign(c.offers)
		for member := range got {
			slices.Sort(got[member])
			slices.Sort(c.want[member])
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSharesEvenOutInTwoRoundsWithTheFewestMoves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var pipelines []string
		for i := range 1 + random.IntN(20) {
			pipelines = append(pipelines, fmt.Sprint("p", i))
		}
		offers := make(map[string]offer)
		round := func() (revoked int) {
			shares := assign(offers)
			for member, o := range offers {
				revoked += len(slices.DeleteFunc(slices.Clone(o.Holds), func(p string) bool { return slices.Contains(shares[member], p) }))
				offers[member] = offer{Pipelines: pipelines, Holds: shares[member]}
			}
			return revoked
		}
		for i := range 20 {
			fewest := 0
			if members := slices.Sorted(maps.Keys(offers)); len(members) > 1 && random.IntN(2) == 0 {
				delete(offers, members[random.IntN(len(members))])
			} else {
				offers[fmt.Sprint(random.Int(), i)] = offer{Pipelines: pipelines}
				fewest = min(len(members), 1) * len(pipelines) / len(offers)
			}
			if first, second := round(), round(); first != fewest || second != 0 {
				t.Fatalf("%d and then %d pipelines moved, want %d and 0: %v", first, second, fewest, offers)
			}
			var held []string
			for _, o := range offers {
				held = append(held, o.Holds...)
				if extra := len(o.Holds) - len(pipelines)/len(offers); extra < 0 || extra > 1 {
					t.Fatalf("uneven: %v", offers)
				}
			}
			if slices.Sort(held); !slices.Equal(held, slices.Sorted(slices.Values(pipelines))) {
				t.Fatalf("not each pipeline once: %v", offers)
			}
		}
	}
}
