package txlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The protocol versions from which a table lists its features by name.
const (
	readerWithFeatures = 3
	writerWithFeatures = 7
)

const (
	columnMapping = "columnMapping"
	rowTracking   = "rowTracking"
	timestampNTZ  = "timestampNtz"
)

// impliedFeatures holds what each writer version adds to the one before it.
var impliedFeatures = [writerWithFeatures][]string{
	2: {"appendOnly", "invariants"}, 3: {"checkConstraints"}, 4: {"changeDataFeed", "generatedColumns"}, 5: {columnMapping}, 6: {"identityColumns"},
}

// knownFeatures are those that a table may list. Most ask nothing of a writer
// until the table uses them, so it is the use that is refused.
var knownFeatures = []string{
	// ctcast does what these ask.
	timestampNTZ, "vacuumProtocolCheck", "domainMetadata", "v2Checkpoint", "checkpointProtection",
	// A property shows the use of these.
	"appendOnly", "checkConstraints", "changeDataFeed", columnMapping, rowTracking, "inCommitTimestamp", "coordinatedCommits-preview",
	"icebergCompatV1", "icebergCompatV2", "icebergCompatV3", "redirectReaderWriter-preview", "redirectWriterOnly-preview",
	// The schema does.
	"invariants", "generatedColumns", "identityColumns", "allowColumnDefaults", "typeWidening", "typeWidening-preview", "materializePartitionColumns",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview", "geospatial", "collations", "collations-preview",
	// A file does, and a domain.
	"deletionVectors", "clustering",
}

// Allowing returns the protocol that a table needs from now on: p, unless the
// table is new or gains its first timestamp_ntz column.
func (p Protocol) Allowing(zonelessTimestamps bool) Protocol {
	if p.Reader == 0 {
		p = Protocol{Reader: 1, Writer: 2}
	}
	if !zonelessTimestamps || slices.Contains(p.ReaderFeatures, timestampNTZ) {
		return p
	}
	if p.Writer < writerWithFeatures {
		p.WriterFeatures = slices.Concat(impliedFeatures[:max(p.Writer, 2)+1]...)
	}
	if p.Reader < readerWithFeatures && slices.Contains(p.WriterFeatures, columnMapping) {
		p.ReaderFeatures = []string{columnMapping}
	}
	return Protocol{
		Reader: readerWithFeatures, Writer: writerWithFeatures,
		ReaderFeatures: append(slices.Clone(p.ReaderFeatures), timestampNTZ),
		WriterFeatures: append(slices.Clone(p.WriterFeatures), timestampNTZ),
	}
}

// property returns a property in lower case. Engines differ in the case of its name, too.
func (l *Log) property(name string) string {
	for stored, value := range l.Metadata.Properties {
		if strings.EqualFold(stored, name) {
			return strings.ToLower(value)
		}
	}
	return ""
}

// CheckReadable fails if the table's rows are not simply those of its files.
// The schema, and each file's deletion vector, are left to the caller.
func (l *Log) CheckReadable() error {
	mapping := l.property("delta.columnMapping.mode")
	switch p := l.Protocol; {
	case !l.Exists():
		return nil
	case p.Reader == 0 || l.Metadata.ID == "":
		return fmt.Errorf("the log has no protocol or no metadata; %s", elsewhere)
	case p.Reader > readerWithFeatures:
		return unsupported(fmt.Sprintf("reader version %d", p.Reader))
	case mapping != "" && mapping != "none":
		return fmt.Errorf("the table uses column mapping, which ctcast does not implement; set delta.columnMapping.mode to none, or %s", elsewhere)
	case len(l.Metadata.Partitions) > 0:
		return unsupported("partition columns")
	case l.Metadata.Format.Provider != "parquet":
		return unsupported(fmt.Sprintf("the file format %q", l.Metadata.Format.Provider))
	default:
		return checkFeatures(p.ReaderFeatures)
	}
}

// CheckWritable also fails if the table asks more of a writer than ctcast does.
func (l *Log) CheckWritable() error {
	if err := l.CheckReadable(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(l.Metadata.Properties)) {
		if remedy := remedyFor(name, l.Metadata.Properties[name]); remedy != "" {
			return fmt.Errorf("the table has the property %s, which ctcast cannot honour; %s, or %s", name, remedy, elsewhere)
		}
	}
	if l.isClustered() {
		return fmt.Errorf("the table has clustering columns, which ctcast cannot honour; run ALTER TABLE with CLUSTER BY NONE, or %s", elsewhere)
	}
	if l.Protocol.Writer > writerWithFeatures {
		return unsupported(fmt.Sprintf("writer version %d", l.Protocol.Writer))
	}
	return checkFeatures(l.Protocol.WriterFeatures)
}

// remedyFor is empty unless a property keeps ctcast from writing.
func remedyFor(property, value string) string {
	switches := []string{
		"delta.appendonly", "delta.enablechangedatafeed", "delta.enablerowtracking", "delta.enableincommittimestamps",
		"delta.enableicebergcompatv1", "delta.enableicebergcompatv2", "delta.enableicebergcompatv3",
	}
	settings := []string{
		"delta.settransactionretentionduration", // It would expire the offsets.
		"delta.coordinatedcommits.commitcoordinator-preview", "delta.redirectreaderwriter-preview", "delta.redirectwriteronly-preview",
	}
	property = strings.ToLower(property)
	switch {
	case slices.Contains(switches, property) && strings.EqualFold(value, "true"):
		return "set it to false"
	case slices.Contains(settings, property):
		return "unset it"
	case strings.HasPrefix(property, "delta.constraints."):
		return "drop the constraint"
	default:
		return ""
	}
}

func (l *Log) isClustered() bool {
	domain, found := l.domains["delta.clustering"]
	var clustering struct {
		Columns []json.RawMessage `json:"clusteringColumns"`
	}
	return found && (json.Unmarshal([]byte(domain.Configuration), &clustering) != nil || len(clustering.Columns) > 0)
}

func checkFeatures(features []string) error {
	for _, feature := range features {
		if !slices.Contains(knownFeatures, feature) {
			return unsupported(fmt.Sprintf("the feature %q", feature))
		}
	}
	return nil
}

const elsewhere = "replay into a new folder"

func unsupported(what string) error {
	return fmt.Errorf("the table uses %s, which ctcast does not implement; %s", what, elsewhere)
}
