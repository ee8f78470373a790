package fleet

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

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
	// Each search for the widest gap begins at the last move, and ends at a gap that none can exceed.
	for from := 0; ; {
		// A move between members whose counts differ by one would only swap the counts.
		widest, moving, most := 1, -1, spread(counts, offers)
		for i := from; i < from+len(pipelines) && widest < most; i++ {
			pipeline := pipelines[i%len(pipelines)]
			if gap := counts[owners[pipeline]] - counts[idlest(pipeline)]; gap > widest {
				widest, moving = gap, i%len(pipelines)
			}
		}
		if moving < 0 {
			break
		}
		give(pipelines[moving], idlest(pipelines[moving]))
		from = moving
	}

	shares := make(map[string][]string)
	for _, pipeline := range pipelines {
		if holder, held := holders[pipeline]; !held || holder == owners[pipeline] {
			shares[owners[pipeline]] = append(shares[owners[pipeline]], pipeline)
		}
	}
	return shares
}

// spread returns how many more pipelines the busiest member has than the idlest.
func spread(counts map[string]int, offers map[string]offer) int {
	most, least := 0, math.MaxInt
	for member := range offers {
		most, least = max(most, counts[member]), min(least, counts[member])
	}
	return most - least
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
