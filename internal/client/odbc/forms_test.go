package odbc

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ctcast/ctcast/internal/widetext"
)

func TestAURLBecomesAConnectionString(t *testing.T) {
	vendor := Vendor{Example: "db2://host/shop", Driver: "DB2", Host: "HOSTNAME", Port: "PORT", Database: "DATABASE", DefaultPort: "50000",
		Defaults: []Attribute{{"PROTOCOL", "TCPIP"}}}
	for address, want := range map[string]string{
		"db2://u:p%3Bw@127.0.0.1/shop":                  "DRIVER={DB2};UID=u;DATABASE=shop;HOSTNAME=127.0.0.1;PORT=50000;PROTOCOL=TCPIP;PWD={p;w};",
		"DB2://[::1]:1/shop?Driver=x&protocol=SSL\r\n":  "DRIVER={x};protocol=SSL;DATABASE=shop;HOSTNAME=::1;PORT=1;",
		"db2://u@/?dsn=SHOP":                            "DSN=SHOP;UID=u;",
		"db2://u:hush@127.0.0.1":                        "neither a database",
		"db2://u:hush#1@127.0.0.1/shop":                 "cannot be read",
		"db2://u:1/hush@127.0.0.1/shop":                 "cannot be read",
		"db2://u:hush@127.0.0.1:70000/shop":             "port outside",
		"db2://u:hush@127.0.0.1/shop?a=1;b=2":           "join them with &",
		"db2://u:hush@127.0.0.1/shop?a=1&a=2":           "repeats an option",
		"db2://u:hush@127.0.0.1/shop?a%3Bb=1":           "not an ODBC keyword",
		"db2://u:hush%00@127.0.0.1/shop":                "NUL",
		"db2:///shop?a=" + strings.Repeat("hush", 3000): "over 8000 bytes",
	} {
		cfg, err := ParseURL(address, "", vendor)
		var got string
		if err == nil {
			got, err = connectionString(cfg.Attributes, cfg.Quoting)
		}
		if err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush")) || err == nil && got != want {
			t.Errorf("%.60q gives %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestDb2sOwnTypesHaveAForm(t *testing.T) {
	const clob, dbclob, xml, longVarGraphic = -99, -350, -370, -97
	for declared, want := range map[sqlType]struct {
		form  cType
		bound bool
	}{
		typeBLOB: {cBinary, false}, clob: {cWide, false}, dbclob: {cWide, false}, xml: {cWide, false}, longVarGraphic: {cWide, false},
		typeGraphic: {cWide, true}, typeVarGraphic: {cWide, true}, typeDecFloat: {cChar, true}, typeBoolean: {cBit, true},
	} {
		if form, width := layout(declared, 34); form != want.form || width > 0 != want.bound {
			t.Errorf("type %d has form %d and width %d", declared, form, width)
		}
	}
}

func TestIndicatorsAreReadByTheirLowHalf(t *testing.T) {
	columns := []column{{form: cBinary, width: 8}, {form: cBinary, width: 8, offset: 16}}
	row := bytes.Repeat([]byte{0x7f}, 32)
	binary.LittleEndian.PutUint32(row, 0xffffffff)
	binary.LittleEndian.PutUint32(row[16:], 3)
	r := rows{columns: columns}
	if err := r.takeBound(row); err != nil || !r.cells[0].null || r.cells[1] != (cell{to: 3}) {
		t.Errorf("got %v, %v; want NULL and three bytes", r.cells, err)
	}
}

func FuzzWideTextSurvivesTheRoundTrip(f *testing.F) {
	f.Add([]byte("a\x00\xe9\x00\x3d\xd8\x00\xde"))
	f.Add([]byte("\x3d\xd8a\x00\x00\xde\x00\x00\xfd\xff\x3d\xd8"))
	f.Fuzz(func(t *testing.T, wide []byte) {
		wide = wide[:len(wide)&^1]
		text := widetext.AppendDecoded(nil, wide)
		if again := widen(string(text)); !bytes.Equal(again[:len(again)-2], wide) {
			t.Errorf("%x became %q, then %x", wide, text, again)
		}
		if !utf8.Valid(text) && !bytes.Contains(text, []byte{0xed}) {
			t.Errorf("%x became %q", wide, text)
		}
	})
}
