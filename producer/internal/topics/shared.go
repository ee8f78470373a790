package topics

import (
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// search identifies a look for the records of a table that is not pinned to its shared topic.
// That may read the whole topic, so it is not repeated until the table starts again.
type search struct {
	tableID    string
	generation uint32
}

func searchOf(t *tables.Table) search {
	if !t.Topic().Share().Shared() || t.Record().TopicID != "" {
		return search{}
	}
	return search{tableID: t.ID(), generation: t.Generation()}
}

func (f *Facts) wasSearched(t *tables.Table) bool {
	return f.searched != search{} && f.searched == searchOf(t)
}

// withSharers adds to some doubtful tables those of all that share a topic with one. A topic
// is watched anew after a comparison, which must therefore vouch for each table in it.
func (inv *Inventory) withSharers(all, doubtful []*tables.Table) []*tables.Table {
	shared := map[string]bool{}
	unshared := slices.DeleteFunc(doubtful, func(t *tables.Table) bool {
		if t.Topic().Share().Shared() {
			shared[t.TopicName()] = true
		}
		return shared[t.TopicName()]
	})
	for t, facts := range inv.facts {
		if shared[t.TopicName()] {
			facts.trusted = false
		}
	}
	sharers := slices.DeleteFunc(slices.Clone(all), func(t *tables.Table) bool { return !shared[t.TopicName()] })
	return append(unshared, sharers...)
}

// OneForEachTopic keeps one of the specs of a topic that several tables share. That is the
// first, but one that is not compacted goes before those that are, as it suits every table.
func OneForEachTopic(specs []kafka.TopicSpec) (kept []kafka.TopicSpec) {
	places := map[string]int{}
	for _, spec := range specs {
		place, again := places[spec.Name]
		switch {
		case !again:
			places[spec.Name], kept = len(kept), append(kept, spec)
		case kafka.OnlyCompacts(kept[place].Configs) && !kafka.OnlyCompacts(spec.Configs):
			kept[place] = spec
		}
	}
	return kept
}
