package replay_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// exactText spells a value so that two spellings are equal only if their values
// are. A number must have every digit, and a time its offset.
func exactText(c rig.TypeCase, text string) string {
	if text == "NULL" {
		return text
	}
	switch {
	case c.Python == "bool":
		return strconv.FormatBool(rig.IsTrue(text))
	case c.SQLType == "sql_variant":
		var variant map[string]string
		if json.Unmarshal([]byte(text), &variant) == nil {
			return variant["base_type"] + ":" + variant["text"]
		}
	case c.Python == "Decimal":
		if number, ok := new(big.Rat).SetString(text); ok {
			return number.String()
		}
	case c.Python == "float":
		if number, err := strconv.ParseFloat(text, 64); err == nil && c.SQLType == "real" {
			return fmt.Sprint(float32(number))
		} else if err == nil {
			return fmt.Sprint(number)
		}
	case strings.Contains(c.SQLType, "time"), c.SQLType == "date":
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, time.TimeOnly} {
			if reading, err := time.Parse(layout, text); err == nil {
				return reading.Format(time.RFC3339Nano)
			}
		}
	}
	return text
}

func TestReplayKeepsEveryTypeAtItsExtremes(t *testing.T) {
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		cases := rig.EveryType()
		var tables []string
		for i := range cases {
			tables = append(tables, strings.TrimPrefix(rig.TypeTable(i), "dbo."))
			if r.Kind == rig.ToPostgres { // whose text has no NUL, as another test shows
				cases[i].Samples = slices.DeleteFunc(cases[i].Samples, func(s rig.TypeSample) bool { return strings.Contains(s.Want, "\x00") })
			}
		}
		rig.PublishTypes(r.T, r.Env, cases)
		r.ReplayToEnd()
		copied := r.Copied(tables...)
		for i, c := range cases {
			if r.Kind == rig.ToSQLServer {
				wantSameOnSQLServer(r, c, rig.TypeTable(i))
				continue
			}
			var want []rig.TextRow
			for id, sample := range c.WithNull() {
				want = append(want, rig.TextRow{"id": strconv.Itoa(id), "v": exactText(c, sample.Want)})
			}
			for _, row := range copied[tables[i]] {
				row["v"] = exactText(c, row["v"])
			}
			r.WantLines(c.SQLType, rig.Lines(copied[tables[i]], "id", "v"), rig.Lines(want, "id", "v")...)
		}
	})
}

// wantSameOnSQLServer sends both databases the same queries, for values and types.
func wantSameOnSQLServer(r *rig.Replay, c rig.TypeCase, table string) {
	values := "SELECT id, v, 0 AS base FROM " + table
	switch c.SQLType {
	case "sql_variant":
		values = "SELECT id, v, SQL_VARIANT_PROPERTY(v, 'BaseType') AS base FROM " + table
	case "hierarchyid", "geography", "geometry":
		values = "SELECT id, CAST(v AS varbinary(max)) AS v, 0 AS base FROM " + table
	}
	r.WantLines(c.SQLType, rig.Lines(r.Query(r.Copy, values), "id", "v", "base"), rig.Lines(r.Query(r.DB, values), "id", "v", "base")...)
	if c.Python == "str" && !strings.Contains(c.SQLType, "time") {
		return // text may become Unicode, as the topics do not say its code page
	}
	types := "SELECT system_type_id AS t, precision AS p, scale AS s FROM sys.columns WHERE name = N'v' AND object_id = OBJECT_ID(N'" + table + "')"
	r.WantLines("the type of "+c.SQLType, rig.Lines(r.Query(r.Copy, types), "t", "p", "s"), rig.Lines(r.Query(r.DB, types), "t", "p", "s")...)
}

// Each key has a neighbour that differs from it as little as its type allows.
func TestReplayFindsRowsByKeysOfEveryKindInACompactedTopic(t *testing.T) {
	keys := map[string][2]string{
		"datetime2(7)":      {"'9999-12-31T23:59:59.9999998'", "'9999-12-31T23:59:59.9999999'"},
		"datetimeoffset(7)": {"'2031-03-04T01:02:03.4567891-08:00'", "'2031-03-04T01:02:03.4567892-08:00'"},
		"time(7)":           {"'00:00:00'", "'00:00:00.0000001'"},
		"datetime":          {"'1753-01-01T00:00:00.003'", "'1753-01-01T00:00:00.007'"},
		"decimal(38,2)":     {strings.Repeat("9", 36) + ".98", strings.Repeat("9", 36) + ".99"},
		"uniqueidentifier":  {"'00112233-4455-6677-8899-AABBCCDDEEFE'", "'00112233-4455-6677-8899-AABBCCDDEEFF'"},
		"varbinary(4)":      {"0x01", "0x0101"},
		"nvarchar(9)":       {"N'ré 日本'", "N're 日本'"},
	}
	rig.OnEveryTarget(t, func(r *rig.Replay) {
		r.Set("partitions", "2")
		var tables []string
		for sqlType, key := range keys {
			table := "by_" + strings.Split(sqlType, "(")[0]
			r.Create("dbo."+table, "k "+sqlType+" NOT NULL, part int NOT NULL, n int, PRIMARY KEY (k, part)")
			r.Exec(fmt.Sprintf("INSERT dbo.%s VALUES (%s, 1, 1), (%s, 1, 2), (%[3]s, 2, 3)", table, key[0], key[1]))
			tables = append(tables, table)
		}
		r.Sync()
		for _, table := range tables {
			r.Exec(fmt.Sprintf("DELETE dbo.%s WHERE n = 2; UPDATE dbo.%[1]s SET n = 4 WHERE n = 1; UPDATE dbo.%[1]s SET part = 5, n = 5 WHERE n = 3", table))
		}
		r.CatchUp()
		r.Fake.Compact()
		for _, table := range tables {
			log := r.Log(r.Topic("dbo." + table))
			if slices.ContainsFunc(log, func(e harness.Event) bool { return e.Op == "d" }) || len(log) != 4 {
				r.T.Fatalf("compaction should leave two rows and two tombstones of %s: %q", table, harness.Strings(log))
			}
		}
		for _, flags := range [][]string{nil, {"--rebuild"}} {
			r.ReplayToEnd(flags...)
			for table, rows := range r.Copied(tables...) {
				r.WantLines(table, rig.Lines(rows, "part", "n"), "1 4", "5 5")
			}
		}
	}, harness.FakeKafka())
}
