package release_test

import (
	"encoding/json"
	"testing"

	"github.com/ctcast/ctcast/deploy"
	"github.com/ctcast/ctcast/integration/harness"
)

// shop is the sample shop on the sandbox's servers.
type shop struct {
	Source, Brokers, Registry string

	t       *testing.T
	env     *harness.Env
	sandbox string
}

// startShop also leaves the checkout, so that no program finds a file in it by chance.
func startShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{t: t, env: harness.New(t, harness.FakeKafka()), sandbox: harness.Build(t, "cmd/ctcast-sandbox")}
	t.Chdir(t.TempDir())
	s.env.Setenv("XDG_CACHE_HOME", t.TempDir())
	servers := s.env.StartProgram(s.sandbox, "serve")
	servers.AwaitOutput("}\n")
	must(t, json.Unmarshal([]byte(servers.Stdout()), s))
	s.env.Set("source", s.Source)
	s.env.Set("brokers", s.Brokers)
	s.env.Set("registry", s.Registry)
	s.sql(deploy.Shop)
	return s
}

func (s *shop) sql(script string) {
	s.t.Helper()
	s.env.StartProgram(s.sandbox, "sql", "--source", s.Source, script).WantExit(0)
}

// wantPublishedBy has a program load the shop, publish a change, and compare the result with the source.
func (s *shop) wantPublishedBy(program string) {
	s.t.Helper()
	ctcast := func(args ...string) string {
		s.t.Helper()
		return s.env.StartProgram(program, args...).WantExit(0).Stdout
	}
	ctcast("run", "--until-caught-up")
	s.sql("UPDATE dbo.products SET name = 'Espresso' WHERE id = 1")
	ctcast("run", "--until-caught-up")
	wantAll(s.t, ctcast("tail", "dbo.products", "--from", "earliest", "--until-end"), `"Green tea"`, `"Coffee beans" -> "Espresso"`)
	ctcast("audit")
}
