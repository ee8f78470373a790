package fleet

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// offer is what a copy tells its group. Other releases read it during an upgrade.
type offer struct {
	// Pipelines are those that it has settings for.
	Pipelines []string `json:"pipelines"`
	// Holds are those that it runs or is still stopping, as of Generation.
	Holds      []string `json:"holds,omitempty"`
	Generation int32    `json:"generation"`
	// FailedAgo has the milliseconds since it gave up on a pipeline. Ages need no common clock.
	FailedAgo map[string]int64 `json:"failed_ms_ago,omitempty"`
}

// assign shares the pipelines out evenly among the members, and moves as few as
// it can. One that is to move goes to nobody until its holder has let go.
func assign(offers map[string]offer) map[string][]string {
	candidates, holders := candidatesOf(offers), holdersOf(offers)
	// Those with the least choice go first.
	pipelines := slices.SortedFunc(maps.Keys(candidates), func(a, b string) int {
		return cmp.Or(len(candidates[a])-len(candidates[b]), cmp.Compare(a, b))
	})
	owners, loads := make(map[string]string), make(map[string]int)
	idlest := func(pipeline string) string {
		return slices.MinFunc(candidates[pipeline], func(a, b string) int { return loads[a] - loads[b] })
	}
	give := func(pipeline, member string) {
		if previous, owned := owners[pipeline]; owned {
			loads[previous]--
		}
		owners[pipeline] = member
		loads[member]++
	}
	for _, pipeline := range pipelines {
		if holder := holders[pipeline]; slices.Contains(candidates[pipeline], holder) {
			give(pipeline, holder)
		}
	}
	for _, pipeline := range pipelines {
		if _, owned := owners[pipeline]; !owned {
			give(pipeline, idlest(pipeline))
		}
	}
	for {
		// A move between loads that differ by one would only swap them.
		widest, moving := 1, ""
		for _, pipeline := range pipelines {
			if gap := loads[owners[pipeline]] - loads[idlest(pipeline)]; gap > widest {
				widest, moving = gap, pipeline
			}
		}
		if moving == "" {
			break
		}
		give(moving, idlest(moving))
	}

	shares := make(map[string][]string)
	for _, pipeline := range pipelines {
		if holder, held := holders[pipeline]; !held || holder == owners[pipeline] {
			shares[owners[pipeline]] = append(shares[owners[pipeline]], pipeline)
		}
	}
	return shares
}

// candidatesOf returns for each pipeline the members that have it and have not
// failed at it. If all have, they take turns.
func candidatesOf(offers map[string]offer) map[string][]string {
	candidates, oldest := make(map[string][]string), make(map[string]int64)
	for _, member := range slices.Sorted(maps.Keys(offers)) {
		for _, pipeline := range offers[member].Pipelines {
			age, failed := offers[member].FailedAgo[pipeline]
			if !failed {
				age = math.MaxInt64
			}
			switch {
			case candidates[pipeline] == nil || age > oldest[pipeline]:
				candidates[pipeline], oldest[pipeline] = []string{member}, age
			case age == oldest[pipeline]:
				candidates[pipeline] = append(candidates[pipeline], member)
			}
		}
	}
	return candidates
}

// holdersOf believes the newest claim. A copy that was frozen or cut off comes
// back with those of an older generation.
func holdersOf(offers map[string]offer) map[string]string {
	holders := make(map[string]string)
	for _, member := range slices.Sorted(maps.Keys(offers)) {
		for _, pipeline := range offers[member].Holds {
			if other, held := holders[pipeline]; !held || offers[member].Generation > offers[other].Generation {
				holders[pipeline] = member
			}
		}
	}
	return holders
}
