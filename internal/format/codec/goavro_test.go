package codec_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

type object = map[string]any

// native converts a value for goavro, sharing no code with the encoder.
func native(column source.Column, v source.Value) (branch string, datum any) {
	reading := time.Unix(v.Int, int64(v.Nanos)).UTC()
	switch kind, asText := column.Kind, column.Scale == 7; {
	case kind == source.Bool:
		return "boolean", v.Int == 1
	case kind == source.Int32:
		return "int", v.Int
	case kind == source.Int64:
		return "long", v.Int
	case kind == source.Float32:
		return "float", float32(math.Float64frombits(uint64(v.Int)))
	case kind == source.Float64:
		return "double", math.Float64frombits(uint64(v.Int))
	case kind == source.Decimal:
		exact, _ := new(big.Rat).SetString(string(v.Bytes))
		return "bytes.decimal", exact
	case kind == source.Text:
		return "string", string(v.Bytes)
	case kind == source.Binary:
		return "bytes", v.Bytes
	case kind == source.UUID:
		return "string", fmt.Sprintf("%x-%x-%x-%x-%x", v.Bytes[:4], v.Bytes[4:6], v.Bytes[6:8], v.Bytes[8:10], v.Bytes[10:])
	case kind == source.Date:
		return "int.date", time.Date(1970, 1, 1+int(v.Int), 0, 0, 0, 0, time.UTC)
	case kind == source.Time && asText:
		return "string", reading.Format("15:04:05.0000000")
	case kind == source.Time:
		return "long.time-micros", time.Duration(reading.UnixNano())
	case kind == source.Millis:
		return "long", reading.UnixMilli()
	case kind == source.DateTime && asText:
		return "string", reading.Format("2006-01-02T15:04:05.0000000")
	case kind == source.DateTime:
		return "long", reading.UnixMicro()
	case kind == source.Zoned:
		zone := time.FixedZone("", int(v.Offset)*60)
		return "string", reading.Add(-time.Duration(v.Offset) * time.Minute).In(zone).Format("2006-01-02T15:04:05.0000000-07:00")
	default:
		return "ctcast.Variant", object{"base_type": string(v.Bytes[:v.Int]), "text": string(v.Bytes[v.Int:])}
	}
}

func nativeImage(table schema.Table, row source.Row) any {
	if row == nil {
		return nil
	}
	image := object{}
	for i, column := range table.Columns {
		if row[i].State == source.Present {
			image[table.Fields[column.Name]] = goavro.Union(native(column, row[i]))
		}
	}
	return goavro.Union("ctcast.shop_eu.dbo._2nd_orders.Value", image)
}

func nativeEnvelope(table schema.Table, e *codec.Event) object {
	origin := object{
		"connector": table.Connector, "name": table.Pipeline, "db": table.Database, "schema": table.Schema,
		"table": table.Name, "ts_ms": e.CommitMillis, "position": string(e.Position),
	}
	envelope := object{
		"before": nativeImage(table, e.Before), "after": nativeImage(table, e.After),
		"source": origin, "op": string(e.Op), "ts_ms": e.PublishMillis,
	}
	if e.Op != source.Read {
		origin["commit_lsn"] = goavro.Union("string", string(e.CommitLSN))
		origin["change_lsn"] = goavro.Union("string", string(e.ChangeLSN))
		envelope["transaction"] = goavro.Union("ctcast.Transaction",
			object{"id": string(e.CommitLSN), "total_order": e.TotalOrder, "data_collection_order": e.TableOrder})
	}
	var changed, unavailable []string
	for _, i := range e.Changed {
		changed = append(changed, table.Fields[table.Columns[i].Name])
	}
	if e.Op == source.Update {
		envelope["changed"] = goavro.Union("array", changed)
	}
	for side, row := range []source.Row{e.Before, e.After} {
		for i, v := range row {
			if v.State == source.Unavailable {
				unavailable = append(unavailable, []string{"before.", "after."}[side]+table.Fields[table.Columns[i].Name])
			}
		}
	}
	envelope["unavailable"] = unavailable
	return envelope
}

// reference returns a check that bytes are what goavro writes for a datum.
func reference(t *testing.T, schemaText string, id byte) func(got []byte, datum object) {
	t.Helper()
	codec, err := goavro.NewCodec(schemaText)
	if err != nil {
		t.Fatal(err)
	}
	return func(got []byte, datum object) {
		t.Helper()
		want, err := codec.BinaryFromNative([]byte{0, 0, 0, 0, id}, datum)
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%v\n got %x\nwant %x (%v)", datum, got, want, err)
		}
	}
}

func TestValuesAreTheBytesThatGoavroWrites(t *testing.T) {
	table, g := tableOf(everyKind()), newGenerator(1)
	encoder := newEncoder(t, table)
	check := reference(t, encoder.ValueSchema(), valueID)
	for range 3000 {
		event := g.event(table.Columns)
		check(encode(t, encoder, event), nativeEnvelope(table, event))
	}
}

func TestKeysAreTheBytesThatGoavroWrites(t *testing.T) {
	table, g := keyedByEveryKind(), newGenerator(2)
	encoder := newEncoder(t, table)
	check := reference(t, encoder.KeySchema(), keyID)
	for range 1000 {
		row, key := g.keyRow(table), object{}
		for i, column := range table.Columns {
			if row[i].State == source.Null {
				continue
			}
			branch, datum := native(column, row[i])
			if table.Key[i].Nullable {
				datum = goavro.Union(branch, datum)
			}
			key[table.Fields[column.Name]] = datum
		}
		check(encodeKey(t, encoder, row), key)
	}
}

func TestDecimalsAroundEveryPowerOfTwoHaveTheRightSignByte(t *testing.T) {
	encoder := newEncoder(t, tableOf([]source.Column{columnNamed(t, "whole")}, schema.KeyField{}))
	check := reference(t, encoder.KeySchema(), keyID)
	for power := range uint(127) {
		for step := range int64(3) {
			n := new(big.Int).Add(new(big.Int).Lsh(big.NewInt(1), power), big.NewInt(step-1))
			for _, signed := range []*big.Int{n, new(big.Int).Neg(n)} {
				row := source.Row{text(signed.String())}
				key := encodeKey(t, encoder, row)
				check(key, object{"whole": new(big.Rat).SetInt(signed)})
				if back, err := encoder.DecodeKey(key, keyID); err != nil || !sameRow(back, row) {
					t.Fatalf("%s came back as %v (%v)", signed, back, err)
				}
			}
		}
	}
}
