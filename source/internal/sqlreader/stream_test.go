package sqlreader

import (
	"errors"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/internal/client/pgclient"
	"github.com/ctcast/ctcast/source"
)

func openPostgres(t *testing.T, address string, stream Stream) *DB {
	pool, err := pgclient.Open(address, "", "")
	must(t, err)
	db := New(pool, Dialect{Name: "PostgreSQL"}, Options{Stream: stream})
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestAStreamGivesTheValuesOfDatabaseSQL(t *testing.T) {
	address := harness.Postgres(t)
	plain, streamed := openPostgres(t, address, nil), openPostgres(t, address, pgclient.Stream)
	for kind, expressions := range map[source.Kind][]string{
		source.Bool:     {`true`, `false`, `NULL::boolean`},
		source.Int64:    {`-32768::int4`, `'-9223372036854775808'::int8`},
		source.Float32:  {`0.1::real`, `'-Infinity'::real`},
		source.Float64:  {`5e-324::float8`, `'NaN'::float8`},
		source.Decimal:  {`-0.01`, `'NaN'::numeric`},
		source.Text:     {`''`, `NULL::text`, `'é'::char(3)`, `'{"a": 1}'::jsonb`, `repeat('x', 100000)`},
		source.Binary:   {`''::bytea`, `'\x0020ff'::bytea`},
		source.UUID:     {`'00112233-4455-6677-8899-AABBCCDDEEFF'::uuid`},
		source.Date:     {`date '0001-01-01'`, `date '2024-02-29'`, `date '0044-03-15 BC'`, `date '10000-01-01'`, `date 'infinity'`, `date '-infinity'`},
		source.Time:     {`time '24:00'`, `time '23:59:59.999999'`},
		source.DateTime: {`timestamp '1969-12-31 23:59:59.5'`, `timestamp '0044-03-15 12:00 BC'`, `timestamp '10000-01-01'`, `timestamp 'infinity'`},
		source.Zoned:    {`timestamptz '2031-03-04 01:02:03.456789-08'`},
	} {
		for _, expression := range expressions {
			read := func(db *DB) (source.Value, error) {
				// The second row takes the first one's place in the driver's memory.
				record, err := db.QueryRow(t.Context(), "SELECT "+expression+" UNION ALL SELECT NULL", nil)
				must(t, err)
				return new(Decoder).Value(&source.Column{Kind: kind, Precision: 5, Scale: 2}, record[0])
			}
			want, refused := read(plain)
			if got, err := read(streamed); !Equal(got, want) || errors.Is(err, source.ErrUnreadable) != (refused != nil) {
				t.Errorf("%s is %+v (%v), want %+v (%v)", expression, got, err, want, refused)
			}
		}
	}
}

func TestAStreamedPageAllocatesNothingForEachRow(t *testing.T) {
	const rows, mostPerPage = 2000, 200 // about 70, and the slabs if a collection has emptied their pool
	db := openPostgres(t, harness.Postgres(t), pgclient.Stream)
	columns := []source.Column{{Kind: source.Int32}, {Kind: source.Text}, {Kind: source.Decimal, Precision: 9, Scale: 2}, {Kind: source.DateTime}, {Kind: source.Date}}
	allocations := testing.AllocsPerRun(5, func() {
		decoder := db.NewDecoder()
		defer decoder.Release()
		var changes []source.Change
		must(t, db.Query(t.Context(), `SELECT n, md5(n::text), n * 0.25, localtimestamp, current_date FROM generate_series(1, $1::int) n`,
			db.Params(int64(rows)), func(record Record) error {
				row, err := decoder.Row(columns, record)
				changes = append(decoder.MakeRoom(changes, rows), source.Change{After: row})
				return err
			}))
		if len(changes) != rows {
			t.Fatalf("got %d rows", len(changes))
		}
	})
	if allocations > mostPerPage {
		t.Errorf("%d rows took %.0f allocations", rows, allocations)
	}
}
