package odbc

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAURLOverTheLimitIsRefused(t *testing.T) {
	_, err := ParseURL("odbc:///?dsn=a"+strings.Repeat("&", maxURLBytes), "", postgres)
	if err == nil || !strings.Contains(err.Error(), "over the limit of 32 KiB") {
		t.Errorf("got %v", err)
	}
}

// firstAttribute is ODBC's grammar: a value is bare, or in braces with } doubled.
var firstAttribute = regexp.MustCompile(`^([^=;{}]+)=(?:\{((?:[^}]|\}\})*)\}|([^;{}]*));`)

func FuzzTheDriverGetsExactlyTheURLsAttributes(f *testing.F) {
	f.Add("db2://u:p%3Bw@127.0.0.1:50000/shop?Security=SSL", "")
	f.Add("openedge://[::1]/shop?driver=a%7Db&x=+y", "};DSN={other")
	f.Add("odbc://u@/?dsn=SHOP", " % ")
	vendor := Vendor{Driver: "DB2", Host: "HOSTNAME", Port: "PORT", Database: "DATABASE", DefaultPort: "50000", Defaults: []Attribute{{"PROTOCOL", "TCPIP"}}}
	f.Fuzz(func(t *testing.T, address, password string) {
		cfg, err := ParseURL(address, password, vendor)
		if err != nil {
			return
		}
		text, err := connectionString(cfg.Attributes, cfg.Quoting)
		if err != nil {
			return
		}
		var got, want []string
		for rest := text; rest != ""; {
			match := firstAttribute.FindStringSubmatch(rest)
			if match == nil {
				t.Fatalf("%q cannot be read from %q on", text, rest)
			}
			got = append(got, strings.ToUpper(match[1])+"="+cmp.Or(strings.ReplaceAll(match[2], "}}", "}"), match[3]))
			rest = rest[len(match[0]):]
		}
		for _, a := range cfg.Attributes {
			want = append(want, strings.ToUpper(a.Key)+"="+a.Value)
		}
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) || password != "" && !slices.Contains(got, "PWD="+password) {
			t.Errorf("%q has %q, want %q and the password %q", text, got, want, password)
		}
	})
}

func FuzzAVerbatimPasswordIsOneAttributeOrIsRefused(f *testing.F) {
	f.Add("{a%41+b} ")
	f.Add("a;DATABASE=other")
	f.Add("\ta")
	f.Fuzz(func(t *testing.T, password string) {
		text, err := connectionString([]Attribute{{"PWD", password}}, Verbatim)
		if err != nil {
			return
		}
		value, rest, _ := strings.Cut(strings.TrimPrefix(text, "PWD="), ";")
		if got := strings.TrimLeft(value, " \t"); got != password || rest != "" {
			t.Errorf("%q is read as %q, followed by %q", password, got, rest)
		}
	})
}
