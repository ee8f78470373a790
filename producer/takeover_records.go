package producer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stamp is the part of a connector's event or transaction record that places it in the log.
type stamp struct {
	Op     string `json:"op"`
	Source struct {
		Version   string `json:"version"`
		CommitLSN string `json:"commit_lsn"`
		ChangeLSN string `json:"change_lsn"`
	} `json:"source"`
	Status string `json:"status"`
	ID     string `json:"id"`
}

var releaseNumber = regexp.MustCompile(`^[23]\.\d+\.\d+`)

// release returns "3.0.8" for "3.0.8.Final", and "" for what is no supported release.
func (s *stamp) release() string { return releaseNumber.FindString(s.Source.Version) }

// stampReader reads values by their own schemas, which may be older than the table's.
type stampReader struct {
	// registry is nil for JSON.
	registry Registry
	codecs   map[int]*goavro.Codec
}

func (t *takeover) newStampReader() *stampReader {
	if !t.cfg.Format.NeedsRegistry() {
		return &stampReader{}
	}
	return &stampReader{registry: t.cfg.Registry, codecs: map[int]*goavro.Codec{}}
}

func (r *stampReader) read(ctx context.Context, record *kgo.Record) (stamp, error) {
	text := record.Value
	if r.registry != nil {
		var err error
		if text, err = r.avroAsJSON(ctx, text); err != nil {
			return stamp{}, fmt.Errorf("%s: %w", describeRecord(record), err)
		}
	}
	var value struct {
		stamp
		Payload *stamp `json:"payload"`
	}
	err := json.Unmarshal(text, &value)
	if value.Payload != nil {
		value.stamp = *value.Payload
	}
	if err != nil || value.Op == "" && value.Status == "" {
		return stamp{}, fmt.Errorf("%s: %w", describeRecord(record), errNotDebezium)
	}
	return value.stamp, nil
}

var errNotDebezium = errors.New("it is not what Debezium writes with these settings; check the converters and transforms, in the worker's properties too")

func (r *stampReader) avroAsJSON(ctx context.Context, framed []byte) ([]byte, error) {
	id, body := unframe(framed)
	if id == 0 {
		return nil, errNotDebezium
	}
	if r.codecs[id] == nil {
		text, err := r.registry.Schema(ctx, id)
		if err == nil {
			r.codecs[id], err = structuralCodec(text)
		}
		if err != nil {
			return nil, fmt.Errorf("its schema %d cannot be had: %w; check --registry", id, err)
		}
	}
	native, _, err := r.codecs[id].NativeFromBinary(body)
	fields, isRecord := native.(map[string]any)
	if err != nil || !isRecord {
		return nil, errNotDebezium
	}
	origin, _ := fields["source"].(map[string]any)
	for name, value := range origin {
		if union, ok := value.(map[string]any); ok {
			origin[name] = union["string"]
		}
	}
	return json.Marshal(map[string]any{"op": fields["op"], "source": origin, "status": fields["status"], "id": fields["id"]})
}

// structuralCodec leaves out namespaces, defaults and logical types, as goavro
// refuses some of those that Confluent's converter writes.
func structuralCodec(text string) (*goavro.Codec, error) {
	var root any
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return nil, err
	}
	bare, err := json.Marshal(structureOf(root))
	if err != nil {
		return nil, err
	}
	return goavro.NewCodec(string(bare))
}

func structureOf(node any) any {
	switch node := node.(type) {
	case string:
		return node[strings.LastIndexByte(node, '.')+1:]
	case []any:
		for i := range node {
			node[i] = structureOf(node[i])
		}
	case map[string]any:
		for member := range node {
			if node[member] = structureOf(node[member]); member == "namespace" || member == "default" || member == "logicalType" {
				delete(node, member)
			}
		}
	}
	return node
}

// unframe returns the id zero for what lacks Confluent's framing.
func unframe(framed []byte) (id int, body []byte) {
	const framingBytes = 5
	if len(framed) < framingBytes || framed[0] != 0 {
		return 0, nil
	}
	return int(binary.BigEndian.Uint32(framed[1:])), framed[framingBytes:]
}

func describeRecord(record *kgo.Record) string {
	return fmt.Sprintf("the record at offset %d of partition %d of topic %s", record.Offset, record.Partition, record.Topic)
}
