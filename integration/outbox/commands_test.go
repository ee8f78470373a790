package outbox_test

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func TestEveryCommandKnowsAnOutbox(t *testing.T) {
	r := outbox{rig.New(t)}
	r.Create(table, rig.OutboxColumns)
	r.CreateWithRows("dbo.other", 1)
	topic := r.Name + ".order"
	r.Configure(table, "{outbox: {topic: '{prefix}.{route}', expand-json: true}}")
	r.WantText(r.MustRun("check").Stdout, "is an outbox", r.Name+".{route}")
	running := r.Stream()
	r.Exec(`INSERT dbo.outbox VALUES (1, 'order', 'a', '{"lines":[1,2]}'), (2, 'order', 'a', '{"paid":true}')`)
	r.AwaitCaughtUp()
	r.Write(&kgo.Record{Topic: topic, Value: []byte("a stranger's")})

	printed := r.MustRun("tail", table, "--from", "earliest", "--until-end").Stdout
	r.WantText(printed, `send   dbo.outbox topic=`+topic+` id="1" key="\"a\"" value="{\"lines\":[1,2]}"`, `value="{\"paid\":true}"`)
	r.WantNoText(printed, "stranger")
	r.WantText(r.MustRun("tail", "--from", "earliest", "--until-end", "--json").Stdout, `"outbox":"dbo.outbox"`, `"headers":{"id":"2"}`, `"table":"other"`)

	audited := rig.Audit(t, r.Env, 0)
	audited[table].Want(t, "skipped")
	audited["dbo.other"].Want(t, "equal")
	r.WantText(r.MustRun("replay", "--to", "sqlite:"+filepath.Join(t.TempDir(), "copy.db"), "--until-end").Stderr, "it is an outbox")
	r.WantText(r.MustRun("offsets", "show", "--json").Stdout, `"routes":["`+topic+`"]`)
	running.Stop()

	r.MustRun("check")
	r.DeleteTopic(topic)
	rig.WantExit(t, r.Run("check"), 3)
}
