package roster

import (
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/internal/cli/config"
)

// rig is a server, and a lister of a file's entries.
type rig struct {
	t       *testing.T
	admin   *sql.DB
	lister  *Lister
	entries []*config.Settings
}

func newRig(t *testing.T, entries string) *rig {
	r := &rig{t: t, lister: NewLister(slog.New(slog.DiscardHandler))}
	server, err := sqlsim.Start(sqlsim.Options{})
	r.must(err)
	r.admin, err = sql.Open("sqlserver", server.URL(""))
	r.must(err)
	t.Cleanup(func() {
		r.lister.Close()
		r.must(r.admin.Close())
		r.must(server.Close())
	})
	path, settings := filepath.Join(t.TempDir(), "ctcast.yaml"), config.New()
	r.must(os.WriteFile(path, []byte("pipelines:\n"+entries), 0o600))
	r.must(settings.Load(new(pflag.FlagSet), []string{"CTCAST_CONFIG=" + path, "CTCAST_SOURCE=" + server.URL("")}))
	r.entries = settings.Pipelines()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) create(databases ...string) {
	r.t.Helper()
	for _, name := range databases {
		for _, statement := range []string{"CREATE DATABASE " + name, "USE " + name + "; EXEC sys.sp_cdc_enable_db; USE master"} {
			_, err := r.admin.ExecContext(r.t.Context(), statement)
			r.must(err)
		}
	}
}

// want takes each pipeline that has a database as NAME=DATABASE, and a part of each fault.
func (r *rig) want(pipelines []string, faults ...string) {
	r.t.Helper()
	listed := r.lister.List(r.t.Context(), r.entries)
	var got []string
	for _, p := range listed.Pipelines {
		if p.SQLServer.Database != "" {
			got = append(got, p.Pipeline.Name+"="+p.SQLServer.Database)
		}
	}
	hasPart := func(fault Fault, part string) bool { return strings.Contains(fault.Cause.Error(), part) }
	if !slices.Equal(got, pipelines) || !slices.EqualFunc(listed.Faults, faults, hasPart) {
		r.t.Errorf("got %v with %v, want %v with %q", got, listed.Faults, pipelines, faults)
	}
}

func TestAnEntryOfItsOwnWinsAndNoNameIsGivenTwice(t *testing.T) {
	r := newRig(t, "- {name: '{database}', databases: ['*']}\n- {name: 'x{database}', databases: [a]}\n- {name: big}\n")
	r.create("a", "big", "xa")
	r.want([]string{"a=a", "xa=xa"}, `database "a" of the second has none`)
}

func TestAtTheLimitANewDatabaseDisplacesNoOther(t *testing.T) {
	var entries strings.Builder
	for i := range config.MaxPipelines - 2 {
		fmt.Fprintf(&entries, "- name: p%d\n", i)
	}
	r := newRig(t, entries.String()+"- {name: '{database}', databases: ['*']}\n")
	r.create("b", "c")
	r.want([]string{"b=b", "c=c"})
	r.create("a")
	r.want([]string{"b=b", "c=c"}, `database "a" is over the limit of 2000`)
	_, err := r.admin.ExecContext(t.Context(), "DROP DATABASE b")
	r.must(err)
	r.want([]string{"a=a", "c=c"})
}
