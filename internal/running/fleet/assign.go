package fleet

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// offer is what a member tells its group when it joins. During an upgrade, other
// releases read it too.
type offer struct {
	// Pipelines are the ones that the member has settings for.
	Pipelines []string `json:"pipelines"`
	// Holds are the pipelines that it runs or is still stopping, as of the group's Generation.
	Holds      []string `json:"holds,omitempty"`
	Generation int32    `json:"generation"`
	// FailedAgo has the milliseconds since it gave up on a pipeline. It is an age and
	// not a time, so that the members' clocks need not agree.
	FailedAgo map[string]int64 `json:"failed_ms_ago,omitempty"`
}

// assign shares the pipelines out evenly among the members, and moves as few as it can.
// A pipeline that is to move goes to nobody until its holder has stopped it.
func assign(offers map[string]offer) map[string][]string {
	candidates := candidatesOf(offers)
	holders := holdersOf(offers)
	// The pipelines with the fewest candidates are assigned first.
	pipelines := slices.SortedFunc(maps.Keys(candidates), func(a, b string) int {
		return cmp.Or(len(candidates[a])-len(candidates[b]), cmp.Compare(a, b))
	})
	owners := make(map[string]string)
	counts := make(map[string]int)
	idlest := func(pipeline string) string {
		return slices.MinFunc(candidates[pipeline], func(a, b string) int { return counts[a] - counts[b] })
	}
	give := func(pipeline, member string) {
		if previous, owned := owners[pipeline]; owned {
			counts[previous]--
		}
		owners[pipeline] = member
		counts[member]++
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
		// A move between members whose counts differ by one would only swap the counts.
		widest, moving := 1, ""
		for _, pipeline := range pipelines {
			if gap := counts[owners[pipeline]] - counts[idlest(pipeline)]; gap > widest {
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

// candidatesOf returns, for each pipeline, the members that have its settings and have not
// given up on it. If all have given up, it returns the one that did so longest ago.
func candidatesOf(offers map[string]offer) map[string][]string {
	candidates := make(map[string][]string)
	oldest := make(map[string]int64)
	for _, member := range slices.Sorted(maps.Keys(offers)) {
		for _, pipeline := range offers[member].Pipelines {
			age, failed := offers[member].FailedAgo[pipeline]
			if !failed {
				age = math.MaxInt64
			}
			switch {
			case candidates[pipeline] == nil || age > oldest[pipeline]:
				candidates[pipeline] = []string{member}
				oldest[pipeline] = age
			case age == oldest[pipeline]:
				candidates[pipeline] = append(candidates[pipeline], member)
			}
		}
	}
	return candidates
}

// holdersOf returns the member that holds each pipeline. The newest claim wins, because
// a process that was frozen or cut off comes back with claims of an older generation.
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
