package delta

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/internal/target/delta/txlog"
)

// What hardly ever changes is kept in table properties. The rest is kept in txn
// actions, which every engine carries through its checkpoints, and which do not
// conflict with other writers as a new metaData does.
const (
	topicProperty   = "ctcast.topic"
	topicIDProperty = "ctcast.topicId"

	batchApp      = "ctcast/batch"
	seenApp       = "ctcast/seen"
	partitionsApp = "ctcast/partitions"
	// positionApp holds the position's length. A txn holds only a number, so the
	// text follows in numbered ones, wordBytes at a time.
	positionApp = "ctcast/position"
	wordBytes   = 7
)

func offsetApp(topicID string, partition int) string {
	return "ctcast/" + topicID + "/" + strconv.Itoa(partition)
}

func wordApp(index int) string { return positionApp + "/" + strconv.Itoa(index) }

func (t *table) progress() (target.Progress, error) {
	var missing string
	version := func(app string) int64 {
		txn, found := t.log.Txns[app]
		if !found {
			missing = app
		}
		return txn.Version
	}
	properties := t.log.Metadata.Properties
	if _, replayed := t.log.Txns[batchApp]; !replayed && properties[topicIDProperty] == "" {
		return target.Progress{}, nil
	}
	p := target.Progress{Topic: properties[topicProperty], TopicID: properties[topicIDProperty], Batch: version(batchApp)}
	if seen := version(seenApp); seen != 0 {
		p.Seen = time.UnixMilli(seen).UTC()
	}
	for partition := 0; partition < int(version(partitionsApp)) && missing == ""; partition++ {
		p.Offsets = append(p.Offsets, version(offsetApp(p.TopicID, partition)))
	}
	length := int(version(positionApp))
	for i := 0; len(p.Position) < length && missing == ""; i++ {
		word := binary.BigEndian.AppendUint64(nil, uint64(version(wordApp(i))))[8-wordBytes:]
		p.Position += string(word[:min(wordBytes, length-len(p.Position))])
	}
	if missing != "" {
		return p, misshapen(fmt.Errorf("the log has lost the txn %s, so the offsets are unknown; replay into a new folder", missing))
	}
	return p, nil
}

// progressActions returns the txn actions that differ from the stored ones.
func (t *table) progressActions(p target.Progress, now time.Time) []txlog.Action {
	versions := map[string]int64{batchApp: p.Batch, seenApp: 0, partitionsApp: int64(len(p.Offsets)), positionApp: int64(len(p.Position))}
	if !p.Seen.IsZero() {
		versions[seenApp] = p.Seen.UnixMilli()
	}
	for partition, offset := range p.Offsets {
		versions[offsetApp(p.TopicID, partition)] = offset
	}
	for i := 0; i*wordBytes < len(p.Position); i++ {
		var word [8]byte
		copy(word[8-wordBytes:], p.Position[i*wordBytes:])
		versions[wordApp(i)] = int64(binary.BigEndian.Uint64(word[:]))
	}
	var actions []txlog.Action
	for _, app := range slices.Sorted(maps.Keys(versions)) {
		if stored, found := t.log.Txns[app]; !found || stored.Version != versions[app] {
			actions = append(actions, txlog.Action{Txn: &txlog.Txn{AppID: app, Version: versions[app], LastUpdated: now.UnixMilli()}})
		}
	}
	return actions
}
