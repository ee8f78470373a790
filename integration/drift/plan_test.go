package drift_test

import (
	"math/rand/v2"
	"slices"
)

// eventsPerWorld keeps the topics short, and a failure quick to repeat.
const eventsPerWorld = 20

// plan is what happens in one world.
type plan struct {
	seed      uint64
	format    string
	realKafka bool
	// shared puts two of the tables into one topic.
	shared bool
	kinds  []kind
}

// makePlans deals shuffled decks of the kinds to worlds, whose formats take turns.
// The first world has real Kafka. Of the first deck it gets only the kinds that
// need that, so that all others run where Kafka is missing. The last world has a shared topic.
func makePlans(seed uint64, kinds []kind, events int) []plan {
	random := rand.New(rand.NewPCG(seed, 0))
	formats := []string{"avro", "debezium-avro", "debezium-json"}
	plans := make([]plan, 1+max(len(formats), events/eventsPerWorld))
	for i := range plans {
		plans[i] = plan{seed: random.Uint64(), format: formats[(int(seed)+i)%len(formats)], realKafka: i == 0}
	}
	var deck []kind
	for i := range events {
		if len(deck) == 0 {
			deck = slices.Clone(kinds)
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		if i < len(kinds) && !deck[0].is(needsRealKafka) {
			deal(plans[1:], deck[0])
		} else {
			deal(plans, deck[0])
		}
		deck = deck[1:]
	}
	sharing := plan{seed: random.Uint64(), format: formats[int(seed)%len(formats)], shared: true}
	sharing.kinds = slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !k.is(inSharedTopic) })
	random.Shuffle(len(sharing.kinds), func(i, j int) { sharing.kinds[i], sharing.kinds[j] = sharing.kinds[j], sharing.kinds[i] })
	return slices.DeleteFunc(append(plans, sharing), func(p plan) bool { return len(p.kinds) == 0 })
}

// deal adds an event to the shortest plan that suits it.
func deal(plans []plan, k kind) {
	var shortest *plan
	for i := range plans {
		p := &plans[i]
		if p.suits(k) && (shortest == nil || len(p.kinds) < len(shortest.kinds)) {
			shortest = p
		}
	}
	shortest.kinds = append(shortest.kinds, k)
}

func (p *plan) suits(k kind) bool {
	switch {
	case k.is(needsRegistry) && p.format == "debezium-json":
		return false
	case p.realKafka:
		return !k.is(needsFakeKafka)
	}
	return !k.is(needsRealKafka)
}
