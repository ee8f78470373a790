package debezium_test

import (
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/peer/hosted"
)

func TestATakeoverLeavesATableWaitingWhileItsTopicIsThrottled(t *testing.T) {
	env := newSeamEnv(t)
	c := newPartialConnector(t, env)
	c.Properties["include.schema.changes"] = "false"
	// The pipeline's own two topics overdraw this quota, and the connector made none for dbo.notes.
	profile := hosted.ConfluentCloud()
	profile.NewPartitions = 1
	service := env.FrontKafka(profile)
	env.MustRun(c.ImportArgs()...)
	running := env.Start("run", "--config", c.Output, "--name", c.Name)
	env.Await("dbo.seats to catch up", func() bool { return c.Histories() == seamHistories })
	rig.On(t, env).WantText(env.MustRun("offsets", "show", "--name", c.Name).Stdout, "dbo.notes waits: ", "throttles")
	running.Stop()

	service.Advance(hosted.QuotaPeriod)
	c.CatchUp()
	if got := c.Histories(); got != seamHistories {
		t.Errorf("got %s, want %s", got, seamHistories)
	}
	if notes := rig.JSONLog(t, env, c.Name+"."+env.Database+".dbo.notes"); len(notes) != 5 {
		t.Errorf("dbo.notes has %d events, want 5", len(notes))
	}
}
