//go:build unix

package gap_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestOffsetsSetAsksATerminalBeforeItSkipsChanges(t *testing.T) {
	r := rig.NewTopics(t)
	r.CatchUp()
	for _, c := range []struct {
		to, answer  string
		asks, sends bool
	}{{"now", "\n", true, false}, {"now", "y\n", true, true}, {"earliest", "", false, true}} {
		keyboard, terminal, err := pty.Open()
		r.Must(err)
		_, err = keyboard.WriteString(c.answer)
		r.Must(err)
		before := len(r.Records(r.Name + ".requests"))
		command := exec.CommandContext(t.Context(), harness.Build(t, "cmd/ctcast"), "offsets", "set", "dbo.items", "--to", c.to, "--wait", "1ms")
		command.Env, command.Stdin = r.Environ(), terminal
		output, failure := command.CombinedOutput()
		asked, sent := strings.Contains(string(output), "[y/N]"), len(r.Records(r.Name+".requests")) > before
		if asked != c.asks || sent != c.sends || (failure == nil) != c.sends {
			t.Errorf("--to %s with answer %q: asked %t, sent %t, ended with %v:\n%s", c.to, c.answer, asked, sent, failure, output)
		}
		r.Must(terminal.Close())
		r.Must(keyboard.Close())
	}
}
