package delta

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
	"github.com/ctcast/ctcast/source"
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
	// These hold the length of a text. A txn holds only a number, so the text
	// follows in numbered ones, wordBytes at a time.
	positionApp = "ctcast/position"
	evidenceApp = "ctcast/evidence"
	wordBytes   = 7
)

func offsetApp(topicID string, partition int) string {
	return "ctcast/" + topicID + "/" + strconv.Itoa(partition)
}

func wordApp(textApp string, index int) string { return textApp + "/" + strconv.Itoa(index) }

// progress returns what was last committed, and whether the table still holds that.
func (t *table) progress(ctx context.Context) (target.Progress, error) {
	if err := t.verify(ctx); err != nil {
		return target.Progress{}, err
	}
	p, lost := t.storedProgress()
	if altered := cmp.Or(t.verdict.altered, lost); altered != nil {
		p.Altered = source.Errorf(target.ErrShape, "%w", altered)
	}
	p.Stale = p.Batch > 0 && p.Altered == nil && t.needsRepair()
	return p, nil
}

// storedProgress returns at least the batch's number, which is all that a rebuild needs.
func (t *table) storedProgress() (target.Progress, error) {
	var missing string
	version := func(app string) int64 {
		txn, found := t.log.Txns[app]
		if !found {
			missing = app
		}
		return txn.Version
	}
	text := func(app string) string {
		var data []byte
		length := int(version(app))
		for i := 0; len(data) < length && missing == ""; i++ {
			word := binary.BigEndian.AppendUint64(nil, uint64(version(wordApp(app, i))))[8-wordBytes:]
			data = append(data, word[:min(wordBytes, length-len(data))]...)
		}
		return string(data)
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
	p.Position = text(positionApp)
	if _, stored := t.log.Txns[evidenceApp]; stored {
		p.Evidence = text(evidenceApp)
	}
	if missing != "" {
		return target.Progress{Batch: p.Batch}, fmt.Errorf("the log has lost the txn %s or the property %s, so the offsets are unknown; replay with --rebuild",
			missing, topicIDProperty)
	}
	return p, nil
}

// progressVersions returns the txns that hold a progress.
func progressVersions(p target.Progress) map[string]int64 {
	versions := map[string]int64{batchApp: p.Batch, seenApp: 0, partitionsApp: int64(len(p.Offsets))}
	if !p.Seen.IsZero() {
		versions[seenApp] = p.Seen.UnixMilli()
	}
	for partition, offset := range p.Offsets {
		versions[offsetApp(p.TopicID, partition)] = offset
	}
	for app, text := range map[string]string{positionApp: p.Position, evidenceApp: p.Evidence} {
		versions[app] = int64(len(text))
		for i := 0; i*wordBytes < len(text); i++ {
			var word [8]byte
			copy(word[8-wordBytes:], text[i*wordBytes:])
			versions[wordApp(app, i)] = int64(binary.BigEndian.Uint64(word[:]))
		}
	}
	return versions
}

// txnActions returns the txns that differ from the stored ones.
func (t *table) txnActions(versions map[string]int64, now time.Time) []txlog.Action {
	var actions []txlog.Action
	for _, app := range slices.Sorted(maps.Keys(versions)) {
		if stored, found := t.log.Txns[app]; !found || stored.Version != versions[app] {
			actions = append(actions, txlog.Action{Txn: &txlog.Txn{AppID: app, Version: versions[app], LastUpdated: now.UnixMilli()}})
		}
	}
	return actions
}
