package debezium_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// newPartialConnector captures dbo.seats and dbo.notes, but has made no topic for the latter.
func newPartialConnector(t *testing.T, env *harness.Env) *rig.Connector {
	t.Helper()
	c := rig.NewConnector(t, env, "x", "dbo.seats", 3)
	c.Properties["table.include.list"] = "dbo.seats,dbo.notes"
	c.Publish(3, bothDeferred+"u3")
	c.Produce(c.OffsetAt("u3", ""))
	return c
}

func topicNames(t *testing.T, env *harness.Env) []string {
	t.Helper()
	topics, err := env.Admin.ListTopics(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return topics.Names()
}

func TestATakeoverIncludesATableThatHasNoTopicYet(t *testing.T) {
	env := newSeamEnv(t)
	c := newPartialConnector(t, env)
	// Nor has it made the topics of these.
	c.Properties["provide.transaction.metadata"], c.Properties["heartbeat.interval.ms"] = "true", "1000"
	notes := c.Name + "." + env.Database + ".dbo.notes"
	rig.On(t, env).WantText(env.MustRun(c.ImportArgs("--dry-run")...).Stdout, "new topic "+notes)
	env.MustRun(c.ImportArgs()...)
	c.CatchUp()
	if got := c.Histories(); got != seamHistories {
		t.Errorf("got %s, want %s", got, seamHistories)
	}
	if events := rig.JSONLog(t, env, notes); len(events) != 5 {
		t.Errorf("dbo.notes has %d events, want 5", len(events))
	}
}

func TestARefusedTakeoverCreatesNothingAndItsDryRunIsRefusedToo(t *testing.T) {
	for cause, spoil := range map[string]func(*rig.Connector){
		"is compacted, which needs one": func(c *rig.Connector) {
			compacted := map[string]*string{"cleanup.policy": kadm.StringPtr("compact")}
			if _, err := c.Env.Admin.CreateTopic(c.T.Context(), 1, 1, compacted, c.Name+"."+c.Env.Database+".dbo.notes"); err != nil {
				c.T.Fatal(err)
			}
		},
		"INVALID_REPLICATION_FACTOR": func(c *rig.Connector) { c.Properties["topic.creation.default.replication.factor"] = "30" },
	} {
		t.Run(cause, func(t *testing.T) {
			env := newSeamEnv(t)
			c := newPartialConnector(t, env)
			c.Properties["heartbeat.interval.ms"] = "1000"
			spoil(c)
			before := topicNames(t, env)
			env.Start(c.ImportArgs("--dry-run")...).WantExit(1, cause)
			env.Start(c.ImportArgs()...).WantExit(1, cause)
			if after := topicNames(t, env); !slices.Equal(after, before) {
				t.Errorf("the topics were %q, and are now %q", before, after)
			}
			wantUntouched(c)
		})
	}
}
