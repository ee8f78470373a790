package cli

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/running/fleet"
	"github.com/ctcast/ctcast/producer"
)

func TestMistakesWithSeveralPipelinesAreRefusedBeforeAnyStarts(t *testing.T) {
	environ := []string{"CTCAST_CONFIG=" + writeTwoPipelines(t), "CTCAST_SOURCE__SHOP=sqlserver://u@127.0.0.1:1?database=shop"}
	for line, want := range map[string]string{
		"offsets show":            "pick it with --name: shop, crm",
		"offsets show --name shp": `the nearest is "shop"`,
		"run":                     "pipeline crm: missing --source",
		"run --name shop":         "missing --registry",
		"run --group a/b":         "--group: expected",
		"run --group-timeout 2h":  "from 1s to 1h",
		"run --name shop --group g --until-caught-up": "leave out one",
	} {
		if code, _, stderr := ctcast(t, environ, strings.Fields(line)...); code != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("ctcast %s: exit %d, %q; want %q", line, code, stderr, want)
		}
	}
}

func TestTheGravestFailureDecidesTheExitCode(t *testing.T) {
	held, wrong := fleet.Failure{Pipeline: "a", Cause: producer.ErrIncomplete}, fleet.Failure{Pipeline: "b", Cause: producer.ErrConfig}
	broken := fleet.Failure{Pipeline: "c", Cause: errors.New("broken")}
	for want, failures := range map[int][]fleet.Failure{exitProblem: {held}, exitUsage: {held, wrong}, exitFailed: {held, broken, wrong}} {
		if err := worstOf(failures); exitCode(err) != want || strings.Count(err.Error(), "pipeline ") != len(failures) {
			t.Errorf("%v: exit %d, want %d", err, exitCode(err), want)
		}
	}
}

func TestNeighboursAreOnlyThePipelinesThatCouldShareATopic(t *testing.T) {
	var pipelines []reach
	for _, pipeline := range []producer.Config{
		{Name: "shop"},
		{Name: "shops"},
		{Name: "eu", TopicPrefix: "c.dc"},
		{Name: "us", TopicPrefix: "c_dc"},
		{Name: "crm", TableSettings: map[string]producer.TableSettings{"dbo.users": {Topic: "shop.db.dbo.users"}, "dbo.notes": {}}},
	} {
		pipelines = append(pipelines, reachOf(&config.Settings{Pipeline: pipeline}))
	}
	for i, want := range []string{"crm", "", "us", "eu", "shop"} {
		if got := strings.Join(pipelines[i].neighbours(pipelines), " "); got != want {
			t.Errorf("%s has the neighbours %q, want %q", pipelines[i].pipeline, got, want)
		}
	}
}

func TestStartsWaitForSlowOnesButNotForThoseThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := newStartGate()
		var dones []func()
		for range cap(gate.starting) {
			dones = append(dones, gate.enter(t.Context()))
		}
		for _, done := range dones {
			began := time.Now()
			time.AfterFunc(4*time.Second, done)
			gate.enter(t.Context())
			if waited := time.Since(began); waited != 4*time.Second {
				t.Fatalf("waited %v for a start that took 4s", waited)
			}
		}
		began := time.Now()
		gate.enter(t.Context())
		if waited := time.Since(began); waited > 10*time.Second {
			t.Errorf("waited %v for starts that hang", waited)
		}
		time.Sleep(time.Minute)
	})
}

func TestTenantsAreNeighboursOnlyIfTheirDatabasesAreSpeltAlike(t *testing.T) {
	var all []reach
	for _, database := range []string{"a b", "a_b", "a", "c1", "c10"} {
		settings := &config.Settings{Pipeline: producer.Config{Name: database, TopicPrefix: "shop"}}
		settings.SQLServer.Database = database
		all = append(all, reachOf(settings))
	}
	for i, want := range []string{"a_b,a", "a b,a", "a b,a_b", "", ""} {
		if got := strings.Join(all[i].neighbours(all), ","); got != want {
			t.Errorf("%s has the neighbours %q, want %q", all[i].pipeline, got, want)
		}
	}
}
