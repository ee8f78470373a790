package db2

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
)

// PostgreSQL cannot stand in for these types.
func TestTypesOfBothCatalogsHaveTheirKinds(t *testing.T) {
	for c, want := range map[column]source.Column{
		{typeName: "DECFLOAT", length: 8}:                {SQLType: "DECFLOAT(16)", Kind: source.Text},
		{typeName: "DECFLOAT", length: 16}:               {SQLType: "DECFLOAT(34)", Kind: source.Text},
		{typeName: "TIMESTAMP", length: 7}:               {SQLType: "TIMESTAMP(0)", Kind: source.DateTime},
		{typeName: "TIMESTMP", length: 10}:               {SQLType: "TIMESTAMP(6)", Kind: source.DateTime, Scale: 6},
		{typeName: "TIMESTAMP", length: 13, scale: 12}:   {SQLType: "TIMESTAMP(12)", Kind: source.Text},
		{typeName: "CHARACTER", length: 8, subtype: "B"}: {SQLType: "CHAR(8) FOR BIT DATA", Kind: source.Binary},
		{typeName: "VARG", length: 5}:                    {SQLType: "VARGRAPHIC(5)", Kind: source.Text},
		{typeName: "VARBIN", length: 5}:                  {SQLType: "VARBINARY(5)", Kind: source.Binary},
		{typeName: "ROWID", length: 17}:                  {SQLType: "ROWID"},
	} {
		if got := c.describe(); got != want {
			t.Errorf("%+v is %+v, want %+v", c, got, want)
		}
	}
}

func TestARefusedLoginIsNotTriedAgain(t *testing.T) {
	// IBM's driver gives it the SQLSTATE of a server that cannot be reached.
	err := explain(&odbc.Error{State: "08001", Native: -30082})
	if err == nil || errors.Is(err, source.ErrUnavailable) || !strings.Contains(err.Error(), "password") {
		t.Errorf("got %v", err)
	}
}

func TestPackagesOfAnOlderLevelAreNamedAsTheCause(t *testing.T) {
	err := explain(&odbc.Error{State: "56038", Native: -4743})
	if err == nil || errors.Is(err, source.ErrUnavailable) || !strings.Contains(err.Error(), "APPLCOMPAT V12R1M500") {
		t.Errorf("got %v", err)
	}
}

func TestPipelinesWithLikeNamesAreDifferentSubscribers(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"shop", "Shop", "shop'", "a-long-name-for-shop-1", "a-long-name-for-shop-2"} {
		u := (&Source{subscriber: name}).subscriptionOf(tableName{"APP", "ORDERS"})
		if seen[u.qualifier] || len(u.qualifier) > 18 || len(u.set) > 18 || strings.Contains(u.qualifier, "'") {
			t.Errorf("%q subscribes as %+v", name, u)
		}
		seen[u.qualifier] = true
	}
}

func TestAStrideIsAsDenseAsItsPageAndStaysInTheWindow(t *testing.T) {
	// The sums carry from the low half of a sequence into the high one.
	at := func(n int64) sequence {
		return sequenceOf(new(big.Int).Add(new(big.Int).SetUint64(math.MaxUint64-2500), big.NewInt(n)).Bytes())
	}
	half := &pageBuilder{limit: source.Limit{Rows: 100}, records: 50, changes: []source.Change{{Position: at(1000).end()}}}
	stride := half.stride(at(2000).end(), at(5000))
	if got, want := stride(at(2000).end()), at(3700).end(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := stride(at(3700).end()); !got.IsZero() {
		t.Errorf("a stride reaches %s, beyond the window", got)
	}
	if half.stride(at(1000).end(), at(5000)) != nil {
		t.Error("a page inside one commit has a stride")
	}
}

func FuzzAMarkThatParsesIsWrittenAlike(f *testing.F) {
	f.Add(fmt.Sprintf("%032x/%032x/%032x/-5", 1, 2, 3))
	f.Add("00/11/22/3")
	f.Fuzz(func(t *testing.T, text string) {
		if m, ok := parseMark(source.Mark(text)); ok {
			if again, ok := parseMark(m.encode()); !ok || again != m {
				t.Errorf("%q is written as %q", text, m.encode())
			}
		}
	})
}

func FuzzAQuotedControlSchemaIsWrittenAsGiven(f *testing.F) {
	f.Add("db2://u:p@127.0.0.1:50000/shop", `my "asn"`)
	f.Add(" DB2://u@/?dsn=SHOP\n", `".x`)
	f.Fuzz(func(t *testing.T, address, name string) {
		quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		s, err := New(Config{URL: address, ControlSchema: quoted})
		if err != nil {
			return
		}
		if got := s.control("UOW"); name != "" && got != quoted+`."IBMSNAP_UOW"` {
			t.Errorf("%s is written as %s", quoted, got)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestATwinMustKeepEveryValue(t *testing.T) {
	text := func(typeName string, length, codePage int, units string) column {
		return column{typeName: typeName, length: length, codePage: codePage, units: units}
	}
	own := text("VARCHAR", 8, 1208, "OCTETS")
	for _, c := range []struct {
		own, twin column
		fits      bool
	}{
		{own, own, true},
		{own, text("VARCHAR", 9, 1208, "OCTETS"), true},
		{own, text("VARCHAR", 7, 1208, "OCTETS"), false},
		{own, text("CHARACTER", 8, 1208, "OCTETS"), false},
		{own, text("VARCHAR", 8, 37, "OCTETS"), false},
		{own, text("VARCHAR", 8, 1208, "CODEUNITS32"), false},
		{text("CHAR", 8, 37, ""), text("CHAR", 9, 37, ""), false},
		{text("LONG VARCHAR", 32700, 1208, ""), text("VARCHAR", 32700, 1208, "OCTETS"), true},
		{column{typeName: "INTEGER", length: 4}, column{typeName: "SMALLINT", length: 2}, false},
	} {
		if got := c.own.fitsIn(c.twin); got != c.fits {
			t.Errorf("%+v in %+v gives %t", c.own, c.twin, got)
		}
	}
}
