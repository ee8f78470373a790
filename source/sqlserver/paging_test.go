package sqlserver_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// keyType is a type that an index can have, with values that are close
// together, at its limits, or ordered otherwise than their bytes.
type keyType struct {
	sql    string
	values []string
}

func keyTypes() []keyType {
	plain := strings.Fields
	quoted := func(values ...string) []string {
		for i, value := range values {
			values[i] = "N'" + strings.ReplaceAll(value, "'", "''") + "'"
		}
		return values
	}
	nines := strings.Repeat("9", 37)
	words := quoted("", " a", "a", "B", "a-b", "ab", "a'b", "a b", "-b", "co-op", "coop", "é", "Z ", "€", "_", "%")
	wide := slices.Concat(words, quoted("日本", "😀", "\uFFFD", "Ω"), []string{"NCHAR(55357)", "N'x' + NCHAR(56832)"})
	return []keyType{
		{"bit", plain("0 1")},
		{"tinyint", plain("0 1 127 128 255")},
		{"smallint", plain("-32768 -1 0 32767")},
		{"int", plain("-2147483648 -1 0 1 2147483647")},
		{"bigint", plain("-9223372036854775808 0 9007199254740992 9007199254740993 9223372036854775807")},
		{"real", plain("-3.4e38 0 1.18e-38 0.1 0.10000001 16777216")},
		{"float", plain("-1.7976931348623157e308 0 2.23e-308 0.1 0.10000000000000002 1e308")},
		{"decimal(38,0)", []string{"-9" + nines, "0", nines + "8", nines + "9"}},
		{"decimal(38,38)", []string{"-0.9" + nines, "0", "0." + nines + "8", "0." + nines + "9"}},
		{"numeric(5,2)", plain("-999.99 -0.01 0 0.01 1.28")},
		{"money", plain("-922337203685477.5808 -0.0001 0 922337203685477.5806 922337203685477.5807")},
		{"smallmoney", plain("-214748.3648 0 0.0001 214748.3647")},
		{"char(6)", words},
		{"varchar(6) COLLATE SQL_Latin1_General_CP1_CI_AS", words},
		{"varchar(6) COLLATE Latin1_General_CS_AS", slices.Concat(words, quoted("A", "b"))},
		{"varchar(6) COLLATE Latin1_General_BIN2", words},
		{"varchar(6) COLLATE Greek_CI_AS", quoted("a", "α", "Β", "ω", "ά")},
		{"varchar(6) COLLATE Japanese_CI_AS", quoted("a", "日本語", "日本", "あ", "ｱ")},
		{"varchar(8) COLLATE Latin1_General_100_CI_AS_SC_UTF8", quoted("a", "é", "日本", "😀", "😀😀")},
		{"nchar(6)", wide},
		{"nvarchar(6)", wide},
		{"nvarchar(6) COLLATE Latin1_General_100_BIN2", wide},
		{"binary(3)", plain("0x 0x01 0x0001 0x7f 0x80 0xffffff")},
		{"varbinary(3)", plain("0x 0x01 0x0001 0x0101 0x80 0xffffff")},
		{"uniqueidentifier", quoted("00000000-0000-0000-0000-000000000000", "01000000-0000-0000-0000-000000000000",
			"00000001-0000-0000-0000-000000000000", "00000000-0100-0000-0000-000000000000", "00000000-0000-0001-0000-000000000000",
			"00000000-0000-0000-0100-000000000000", "00000000-0000-0000-0000-000000000001", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF")},
		{"date", quoted("0001-01-01", "1582-10-10", "1969-12-31", "1970-01-01", "9999-12-31")},
		{"time(0)", quoted("00:00:00", "00:00:01", "23:59:59")},
		{"time(7)", quoted("00:00:00", "00:00:00.0000001", "23:59:59.9999998", "23:59:59.9999999")},
		{"smalldatetime", quoted("1900-01-01T00:00:00", "1969-12-31T23:59:00", "2079-06-06T23:59:00")},
		{"datetime", quoted("1753-01-01T00:00:00", "1899-12-31T23:59:59.997", "2031-03-04T00:00:00", "2031-03-04T00:00:00.003",
			"2031-03-04T00:00:00.007", "2031-03-04T00:00:00.010", "9999-12-31T23:59:59.997")},
		{"datetime2(3)", quoted("0001-01-01T00:00:00", "1969-12-31T23:59:59.999", "1970-01-01T00:00:00.001")},
		{"datetime2(7)", quoted("0001-01-01T00:00:00", "0001-01-01T00:00:00.0000001", "9999-12-31T23:59:59.9999998", "9999-12-31T23:59:59.9999999")},
		{"datetimeoffset(7)", quoted("0001-01-01T00:00:00-14:00", "2031-03-04T12:00:00+14:00", "2031-03-04T00:00:00-00:30",
			"2031-03-04T00:00:00.0000001-00:30", "2031-03-04T01:00:00+05:30", "9999-12-31T23:59:59.9999999+14:00")},
		{"hierarchyid", quoted("/", "/1/", "/1/1/", "/2/", "/2/5/", "/10/")},
		{"rowversion", nil},
	}
}

// pagedTable is a table with a random unique index, and a serial number in each row.
type pagedTable struct {
	t      *testing.T
	url    string
	random *rand.Rand
	key    []string
	// serials are the rows in the order of the index, as the server sorts them.
	serials []int64
	// filled turns the reads into those of a backfill.
	filled []string
}

// rareEvery says which rows have a value in the column rare.
const rareEvery = 4

func TestPagingSeesEachRowOnceWhateverTheKey(t *testing.T) {
	const tablesPerType = 2
	types := keyTypes()
	for seed := range tablesPerType * len(types) {
		required := types[seed%len(types)]
		t.Run(fmt.Sprintf("seed %d with %s", seed, required.sql), func(t *testing.T) {
			t.Parallel()
			p := newPagedTable(t, rand.New(rand.NewPCG(uint64(seed), 0)), required)
			rows := p.wantEachRowOnce(1, []source.Range{{}})
			p.wantEachRowOnce(2+p.random.IntN(len(p.serials)), []source.Range{{}})
			ranges := p.split(1 + p.random.IntN(8))
			p.wantEachRowOnce(1+p.random.IntN(4), ranges)
			p.wantEachKeyFound(rows)

			p.filled, p.serials = []string{"rare"}, slices.DeleteFunc(p.serials, func(serial int64) bool { return serial%rareEvery != 0 })
			p.wantEachRowOnce(2+p.random.IntN(6), ranges)
		})
	}
}

func (p *pagedTable) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func newPagedTable(t *testing.T, random *rand.Rand, required keyType) *pagedTable {
	p := &pagedTable{t: t, random: random}
	server, err := sqlsim.Start(sqlsim.Options{})
	p.must(err)
	t.Cleanup(func() { p.must(server.Close()) })
	p.url = server.URL("shop")
	db, err := sql.Open("sqlserver", server.URL(""))
	p.must(err)
	defer func() { p.must(db.Close()) }()
	conn, err := db.Conn(t.Context())
	p.must(err)
	defer func() { p.must(conn.Close()) }()

	parts := p.randomParts(required)
	columns, order := make([]string, len(parts)), make([]string, len(parts))
	for i := range parts {
		p.key = append(p.key, fmt.Sprintf("k%d", i))
		columns[i], order[i] = p.key[i]+" "+parts[i].sql+" NOT NULL", p.key[i]+[]string{"", " DESC"}[random.IntN(2)]
		if parts[i].values != nil && random.IntN(2) == 0 {
			columns[i], parts[i].values = p.key[i]+" "+parts[i].sql+" NULL", append(slices.Clone(parts[i].values), "NULL", "NULL")
		}
	}
	for _, statement := range []string{
		"CREATE DATABASE shop", "USE shop", "EXEC sys.sp_cdc_enable_db",
		fmt.Sprintf("CREATE TABLE t (serial int, rare int NULL, %s)", strings.Join(columns, ", ")),
		fmt.Sprintf("CREATE UNIQUE %s INDEX x ON t (%s)", []string{"CLUSTERED", "NONCLUSTERED"}[random.IntN(2)], strings.Join(order, ", ")),
		"EXEC sys.sp_cdc_enable_table N'dbo', N't', @role_name = NULL, @supports_net_changes = 0",
	} {
		t.Log(statement)
		_, err := conn.ExecContext(t.Context(), statement)
		p.must(err)
	}
	p.fill(conn, parts)
	_, err = conn.ExecContext(t.Context(), "UPDATE t SET rare = 1 WHERE serial % @p1 = 0", rareEvery)
	p.must(err)
	p.readOrder(conn, strings.Join(order, ", "))
	return p
}

// randomParts puts up to three other types around the given one.
func (p *pagedTable) randomParts(required keyType) []keyType {
	others := slices.DeleteFunc(keyTypes(), func(k keyType) bool { return k.values == nil })
	parts := []keyType{required}
	for range p.random.IntN(4) {
		other := others[p.random.IntN(len(others))]
		// Few values make long runs of equal prefixes.
		other.values = slices.Clone(other.values)
		p.random.Shuffle(len(other.values), func(i, j int) { other.values[i], other.values[j] = other.values[j], other.values[i] })
		other.values = other.values[:min(len(other.values), 3)]
		parts = slices.Insert(parts, p.random.IntN(len(parts)+1), other)
	}
	return parts
}

// fill leaves it to the server to say which keys are equal.
func (p *pagedTable) fill(conn *sql.Conn, parts []keyType) {
	const tries, duplicateKey = 18, 2601
	for serial := range tries {
		names, values := []string{"serial"}, []string{fmt.Sprint(serial)}
		for i, part := range parts {
			if part.values != nil {
				names, values = append(names, p.key[i]), append(values, part.values[p.random.IntN(len(part.values))])
			}
		}
		_, err := conn.ExecContext(p.t.Context(), fmt.Sprintf("INSERT t (%s) VALUES (%s)", strings.Join(names, ", "), strings.Join(values, ", ")))
		if refusal, _ := errors.AsType[mssql.Error](err); refusal.Number != duplicateKey {
			p.must(err)
		}
	}
}

func (p *pagedTable) readOrder(conn *sql.Conn, order string) {
	rows, err := conn.QueryContext(p.t.Context(), "SELECT serial FROM t ORDER BY "+order)
	p.must(err)
	defer func() { p.must(rows.Close()) }()
	for rows.Next() {
		var serial int64
		p.must(rows.Scan(&serial))
		p.serials = append(p.serials, serial)
	}
	p.must(rows.Err())
	if len(p.serials) < 2 {
		p.t.Fatalf("the table has only %d rows", len(p.serials))
	}
}

// restarted gives work a Source that remembers nothing.
func (p *pagedTable) restarted(work func(*sqlserver.Source, source.RowQuery) error) {
	p.t.Helper()
	src, err := sqlserver.New(sqlserver.Config{URL: p.url})
	p.must(err)
	defer func() { p.must(src.Close()) }()
	tables, err := src.Tables(p.t.Context())
	p.must(err)
	capture := &tables[0].Captures[0]
	if len(capture.Keys) != 1 || !capture.Keys[0].Ordered {
		p.t.Fatalf("the keys are %+v, want one that is ordered", capture.Keys)
	}
	p.must(work(src, source.RowQuery{Capture: capture, Key: p.key, Limit: source.Limit{Bytes: 1 << 20}}))
}

// split cuts the whole table into ranges of about the given size.
func (p *pagedTable) split(rows int) []source.Range {
	ranges := []source.Range{{}}
	p.restarted(func(src *sqlserver.Source, query source.RowQuery) error {
		for range len(p.serials) + 1 {
			last := &ranges[len(ranges)-1]
			query.Range, query.Limit.Rows = *last, rows
			at, err := src.SplitRange(p.t.Context(), query)
			if err != nil || at == "" {
				return err
			}
			last.Until = at
			ranges = append(ranges, source.Range{After: at})
		}
		return errors.New("there are more ranges than rows")
	})
	if len(ranges) == 1 && rows <= len(p.serials) {
		p.t.Fatalf("%d rows were not split after %d", len(p.serials), rows)
	}
	return ranges
}

func (p *pagedTable) wantEachRowOnce(size int, ranges []source.Range) (rows []source.Row) {
	p.t.Helper()
	var serials []int64
	for _, left := range ranges {
		for chunk := (source.Chunk{}); !chunk.Done && len(serials) <= len(p.serials); left.After = chunk.Next {
			p.restarted(func(src *sqlserver.Source, query source.RowQuery) (err error) {
				query.Range, query.Limit.Rows, query.Filled = left, size, p.filled
				chunk, err = src.ReadChunk(p.t.Context(), query)
				return err
			})
			if len(chunk.Rows) > size || !chunk.Done && chunk.Next == left.After {
				p.t.Fatalf("a chunk of up to %d rows has %d, or did not advance", size, len(chunk.Rows))
			}
			for _, row := range chunk.Rows {
				rows, serials = append(rows, row), append(serials, row[0].Int)
			}
		}
	}
	if !slices.Equal(serials, p.serials) {
		p.t.Fatalf("chunks of %d in %d ranges gave the rows\n%v, want\n%v", size, len(ranges), serials, p.serials)
	}
	return rows
}

// wantEachKeyFound asks for every other row and then the rest, so that finding too much fails too.
func (p *pagedTable) wantEachKeyFound(rows []source.Row) {
	p.t.Helper()
	keysOf := func(rows []source.Row) []string {
		keys := make([]string, len(rows))
		for i, row := range rows {
			keys[i] = fmt.Sprint(row[2:])
		}
		return slices.Sorted(slices.Values(keys))
	}
	var halves [2][]source.Row
	for i, row := range rows {
		halves[i%2] = append(halves[i%2], row)
	}
	p.restarted(func(src *sqlserver.Source, query source.RowQuery) error {
		for _, half := range halves {
			found, err := src.FindKeys(p.t.Context(), query, half)
			if err != nil {
				return err
			}
			if got, want := keysOf(found), keysOf(half); !slices.Equal(got, want) {
				return fmt.Errorf("found the keys\n%v, want\n%v", got, want)
			}
		}
		return nil
	})
}
