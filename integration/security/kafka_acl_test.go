package security_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/peer/kafka"
)

const (
	aclRead, aclWrite             = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	aclCreate, aclDescribeConfigs = kmsg.ACLOperationCreate, kmsg.ACLOperationDescribeConfigs
)

func requestsTopic(r *rig.Secured) string { return r.Name + ".requests" }

// runACLs, like the lists in the tests, is a row of docs/operate/security.md.
func runACLs(r *rig.Secured) []rig.ACL {
	return slices.Concat(
		[]rig.ACL{{Operation: aclWrite, Kind: kmsg.ACLResourceTypeTransactionalId, Name: "ctcast." + r.Name}},
		rig.OnTopic(r.OffsetsTopic(), aclRead, aclWrite, aclDescribeConfigs, aclCreate),
		rig.OnTopic(requestsTopic(r), aclRead, aclCreate),
		rig.OnTopic(r.Topic("dbo.users"), aclRead, aclWrite, aclDescribeConfigs, aclCreate),
	)
}

// without replaces one ACL with Describe, which each of them implies. Without Describe,
// ctcast would complain of that instead.
func without(acls []rig.ACL, i int) []rig.ACL {
	acls = slices.Clone(acls)
	acls[i].Operation = kmsg.ACLOperationDescribe
	return acls
}

// wantNamed fails the test unless a command failed and named an ACL.
func wantNamed(t *testing.T, result harness.Result, missing rig.ACL) {
	t.Helper()
	kind := strings.ToLower(strings.ReplaceAll(missing.Kind.String(), "_", " "))
	operation := strings.ToLower(strings.ReplaceAll(missing.Operation.String(), "_", ""))
	want := fmt.Sprintf("needs the acl %s on %s %s", operation, kind, missing.Name)
	if result.Code == 0 || !strings.Contains(strings.ToLower(result.Stderr), want) {
		t.Errorf("exit %d without %q:\n%s", result.Code, want, result.Stderr)
	}
}

func TestRunNeedsEachOfItsACLsAndNoOther(t *testing.T) {
	t.Parallel()
	// A second load reads the requests, and the topic for keys that are gone.
	loadTwice := func(r *rig.Secured, acls []rig.ACL) harness.Result {
		run := append([]string{"run", "--until-caught-up", "--catch-up-timeout=30s"}, r.Login("run", acls...)...)
		r.Capture()
		if first := r.Run(run...); first.Code != 0 {
			return first
		}
		r.MustRun("snapshot", "dbo.users", "--wait=0")
		return r.Run(run...)
	}
	r := rig.NewSecured(t)
	if result := loadTwice(r, runACLs(r)); result.Code != 0 {
		t.Fatalf("exit %d", result.Code)
	}
	r.WantEvents("dbo.users", "r {id=1}", "r {id=1}")
	r.MustRun(append([]string{"check"}, r.Login("check", runACLs(r)...)...)...)
	checked := r.Start(append([]string{"check"}, r.Login("lesser", without(runACLs(r), 2)...)...)...).WantExit(3).Stdout
	if !strings.Contains(checked, "the ACLs Write on") || !strings.Contains(checked, r.OffsetsTopic()) {
		t.Errorf("check did not miss the right to write the offsets:\n%s", checked)
	}

	for i, missing := range runACLs(r) {
		t.Run(fmt.Sprint(missing.Operation, " ", strings.NewReplacer(r.Name, "NAME", r.Database, "DB").Replace(missing.Name)), func(t *testing.T) {
			r := rig.NewSecured(t)
			wantNamed(t, loadTwice(r, without(runACLs(r), i)), runACLs(r)[i])
		})
	}
}

func TestOtherCommandsNeedEachOfTheirACLsAndNoOther(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	r.CatchUp()
	state, table := rig.OnTopic(r.OffsetsTopic(), aclRead), r.Topic("dbo.users")
	for i, c := range []struct {
		args []string
		acls []rig.ACL
	}{
		{[]string{"offsets", "show"}, state},
		{[]string{"purge", "--dry-run"}, state},
		{[]string{"tail", "--from=earliest", "--until-end"}, append(rig.OnTopic(table, aclRead), state...)},
		{[]string{"audit"}, append(rig.OnTopic(table, aclRead), state...)},
		{[]string{"replay", "--until-end", "--rebuild", "--to=sqlite:" + filepath.Join(t.TempDir(), "copy.db")}, append(rig.OnTopic(table, aclRead, aclDescribeConfigs), state...)},
		{[]string{"snapshot", "dbo.users", "--wait=0"}, append(rig.OnTopic(requestsTopic(r), aclWrite), state...)},
	} {
		as := func(user int, acls ...rig.ACL) harness.Result {
			return r.Run(slices.Concat(c.args, r.Login(fmt.Sprint(i, "-", user), acls...))...)
		}
		if result := as(len(c.acls), c.acls...); result.Code != 0 {
			t.Errorf("%s: exit %d", c.args, result.Code)
		}
		for j, missing := range c.acls {
			wantNamed(t, as(j, without(c.acls, j)...), missing)
		}
	}
	result := r.Run(append([]string{"offsets", "show"}, r.Login("nobody")...)...)
	wantNamed(t, result, rig.OnTopic(r.OffsetsTopic(), kmsg.ACLOperationDescribe)[0])
}

func TestAGroupNeedsOneMoreACLAndStatusOnlyOne(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	group := r.Name + "-group"
	flags := append(r.Login("member", runACLs(r)...), "--group", group)
	r.Start(append([]string{"run"}, flags...)...).WantExit(1, group, "Read")
	r.Grant(r.Name+"-member", rig.ACL{Operation: aclRead, Kind: kmsg.ACLResourceTypeGroup, Name: group})
	status := append([]string{"status"}, r.Login("status", rig.OnTopic(r.OffsetsTopic(), aclRead)...)...)
	member := r.Stream(flags...)
	r.AwaitEvents("dbo.users", 1)
	r.Await("status to be content with one right", func() bool { return r.Run(status...).Code == 0 })
	member.Stop()
}

func TestCheckNamesEachMissingACLOnRealKafka(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.SecuredKafka())
	env.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY); INSERT dbo.users VALUES (1)`)
	env.EnableCDC("dbo.users")
	env.Capture()
	for name, value := range map[string]string{
		"brokers": env.Secured.SASL, "kafka-ca": env.WriteFile("ca.pem", env.Secured.Authority.Cert),
		"kafka-sasl": "plain", "kafka-user": kafka.PlainUser, "kafka-password": kafka.PlainPassword,
	} {
		env.Set(name, value)
	}
	allow := func(acls *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
		acls.Allow("User:" + kafka.PlainUser).AllowHosts().ResourcePatternType(kadm.ACLPatternPrefixed).Operations(operations...)
		if results, err := env.Admin.CreateACLs(t.Context(), acls); err != nil || results[0].Err != nil {
			t.Fatal(err, results)
		}
		env.Await("the broker to apply the ACLs", func() bool {
			found, err := env.Admin.DescribeACLs(t.Context(), acls)
			return err == nil && !slices.ContainsFunc(found, func(r kadm.DescribeACLsResult) bool { return len(r.Described) == 0 })
		})
	}
	topics := []string{env.OffsetsTopic(), env.Name + ".requests", env.Topic("dbo.users")}
	transactions := "acls ctcast." + env.Name + ": ... => ...Write"
	rig.Check(t, env, 3).Want("problem", "state: ...Describe on topic", transactions,
		"acls "+topics[0]+": ...Read, Write, DescribeConfigs", "acls "+topics[1]+": ...Read", "acls "+topics[2]+": ...Read, Write, DescribeConfigs")

	allow(kadm.NewACLs().Topics(env.Name), kadm.OpRead)
	rig.Check(t, env, 3).Want("problem", transactions,
		"acls "+topics[0]+": ...ACLs Write, DescribeConfigs, Create on", "acls "+topics[1]+": ...ACLs Create on", "acls "+topics[2]+": ...ACLs Write, DescribeConfigs, Create on")

	allow(kadm.NewACLs().Topics(env.Name), kadm.OpWrite, kadm.OpCreate, kadm.OpDescribeConfigs)
	allow(kadm.NewACLs().TransactionalIDs("ctcast."+env.Name), kadm.OpWrite)
	rig.Check(t, env, 0).Want("unavailable", "transactions: ...DescribeConfigs on the cluster", "acls: the ACL Write on transactional id", "registry")
	if listed, err := env.Admin.ListTopics(t.Context(), topics...); err != nil || slices.ContainsFunc(topics, listed.Has) {
		t.Errorf("check created topics: %v, %v", listed.Names(), err)
	}
	env.CatchUp()
	rig.Check(t, env, 0).Want("warning")
	// The open listener's login may read the brokers' settings.
	for _, name := range []string{"kafka-ca", "kafka-sasl", "kafka-user", "kafka-password"} {
		env.Set(name, "")
	}
	rig.Check(t, env, 3, "--brokers", env.Brokers, "--transaction-timeout", "1h").Want("problem", "transactions: ...900000")
}
