package topics

import (
	"strings"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
)

// CheckUncompacted holds a table whose rows share keys, if its topic has settings that compact it.
func CheckUncompacted(topic string, configs map[string]string) error {
	if !strings.Contains(configs["cleanup.policy"], "compact") {
		return nil
	}
	return fault.Holdf("many rows share each key, and topic %s is compacted, which would keep only one of them; set cleanup.policy=delete there", topic)
}

// verifyUncompacted also doubts the table, as compaction may have removed rows already.
func (inv *Inventory) verifyUncompacted(t *tables.Table) error {
	if !t.Record().SharedKey || !t.Settings().SharesKey() {
		return nil
	}
	err := CheckUncompacted(t.TopicName(), inv.of(t).configs)
	if err != nil {
		t.Doubt().Raise(offsets.DoubtRows, "topic "+t.TopicName()+" has been compacted")
	}
	return err
}
