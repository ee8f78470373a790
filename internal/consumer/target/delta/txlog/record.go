package txlog

import "github.com/parquet-go/parquet-go"

// record is a checkpoint's row: the values of each field, under a name such as
// add.path. Writers disagree on which fields are optional and on the inner
// names of lists and maps, so a row is not decoded by one fixed schema.
type record map[string][]parquet.Value

func recordOf(columns [][]string, row parquet.Row) record {
	r := record{}
	for _, value := range row {
		path := columns[value.Column()]
		if len(path) < 2 {
			continue
		}
		name := path[0] + "." + path[1]
		leaf := path[len(path)-1]
		namedByLeaf := leaf == "key" || leaf == "value" || leaf == "provider" || path[1] == "deletionVector"
		if namedByLeaf {
			name += "." + leaf
		}
		r[name] = append(r[name], value)
	}
	return r
}

func (r record) has(name string) bool { return len(r[name]) > 0 && !r[name][0].IsNull() }

func (r record) text(name string) string {
	if !r.has(name) {
		return ""
	}
	return r[name][0].String()
}

func (r record) number(name string) int64 {
	if !r.has(name) {
		return 0
	}
	return r[name][0].Int64()
}

func (r record) optionalNumber(name string) *int64 {
	if !r.has(name) {
		return nil
	}
	return new(r.number(name))
}

func (r record) vector(name string) *DeletionVector {
	if !r.has(name + ".storageType") {
		return nil
	}
	v := &DeletionVector{
		Storage: r.text(name + ".storageType"), Place: r.text(name + ".pathOrInlineDv"),
		Size: int32(r.number(name + ".sizeInBytes")), Rows: r.number(name + ".cardinality"),
	}
	if r.has(name + ".offset") {
		v.Offset = new(int32(r.number(name + ".offset")))
	}
	return v
}

func (r record) list(name string) []string {
	texts := []string{}
	for _, value := range r[name] {
		if !value.IsNull() {
			texts = append(texts, value.String())
		}
	}
	return texts
}

func (r record) pairs(name string) map[string]string {
	pairs, values := map[string]string{}, r[name+".value"]
	for i, key := range r[name+".key"] {
		if !key.IsNull() && i < len(values) && !values[i].IsNull() {
			pairs[key.String()] = values[i].String()
		}
	}
	return pairs
}

func (r record) action() Action {
	switch {
	case r.has("add.path"):
		return Action{Add: &Add{
			Path: r.text("add.path"), Partition: r.pairs("add.partitionValues"), Size: r.number("add.size"),
			Modified: r.number("add.modificationTime"), Stats: r.text("add.stats"), Tags: r.pairs("add.tags"),
			Vector: r.vector("add.deletionVector"), Clustering: r.text("add.clusteringProvider"),
			BaseRowID: r.optionalNumber("add.baseRowId"), RowVersion: r.optionalNumber("add.defaultRowCommitVersion"),
		}}
	case r.has("remove.path"):
		return Action{Remove: &Remove{
			Path: r.text("remove.path"), Deleted: r.number("remove.deletionTimestamp"), Size: r.number("remove.size"),
			Vector:    r.vector("remove.deletionVector"),
			BaseRowID: r.optionalNumber("remove.baseRowId"), RowVersion: r.optionalNumber("remove.defaultRowCommitVersion"),
		}}
	case r.has("domainMetadata.domain"):
		return Action{Domain: &Domain{
			Name: r.text("domainMetadata.domain"), Configuration: r.text("domainMetadata.configuration"), Removed: r.number("domainMetadata.removed") != 0,
		}}
	case r.has("sidecar.path"):
		return Action{Sidecar: &Sidecar{Path: r.text("sidecar.path")}}
	case r.has("txn.appId"):
		return Action{Txn: &Txn{
			AppID: r.text("txn.appId"), Version: r.number("txn.version"), LastUpdated: r.number("txn.lastUpdated"),
		}}
	case r.has("metaData.id"):
		return Action{Metadata: &Metadata{
			ID: r.text("metaData.id"), Name: r.text("metaData.name"), Description: r.text("metaData.description"),
			Format: Format{Provider: r.text("metaData.format.provider"), Options: r.pairs("metaData.format")},
			Schema: r.text("metaData.schemaString"), Partitions: r.list("metaData.partitionColumns"),
			Properties: r.pairs("metaData.configuration"), Created: r.number("metaData.createdTime"),
		}}
	case r.has("protocol.minReaderVersion"):
		return Action{Protocol: r.protocol()}
	default:
		return Action{}
	}
}

func (r record) protocol() *Protocol {
	p := &Protocol{Reader: int32(r.number("protocol.minReaderVersion")), Writer: int32(r.number("protocol.minWriterVersion"))}
	if p.Reader >= readerWithFeatures {
		p.ReaderFeatures = r.list("protocol.readerFeatures")
	}
	if p.Writer >= writerWithFeatures {
		p.WriterFeatures = r.list("protocol.writerFeatures")
	}
	return p
}
