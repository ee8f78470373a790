package debezium_test

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestTailFindsWhatAConnectorPublishedBeforeATakeover(t *testing.T) {
	env := newSeamEnv(t)
	c, r := rig.NewConnector(t, env, "x", "dbo.seats", 12), rig.On(t, env)
	// The topic had one partition at first.
	c.Publish(1, "c3")
	c.Publish(12, "c1 c2 "+strings.TrimPrefix(bothDeferred, firstInserts)+"u3")
	c.Produce(c.OffsetAt("u3", ""))
	env.MustRun(c.ImportArgs("--accept", "moved-keys")...)
	c.CatchUp()

	verbs := func(args ...string) (got []string) {
		for line := range strings.Lines(env.MustRun(append([]string{"tail", "--name", c.Name}, args...)...).Stdout) {
			fields := strings.Fields(line)
			got = append(got, fields[1]+" "+fields[3])
		}
		return got
	}
	r.WantLines("the row", verbs("dbo.seats", "--key", "id=3"), "insert id=3", "delete id=3", "insert id=3", "delete id=3", "insert id=3", "update id=3")
	r.WantLines("the transaction at the seam", verbs("--transaction", c.Event("u3").Commit), "update id=3", "update id=4", "insert id=5")
}
