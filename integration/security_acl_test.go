package integration_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	aclRead, aclWrite             = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
	aclCreate, aclDescribeConfigs = kmsg.ACLOperationCreate, kmsg.ACLOperationDescribeConfigs
)

func (r *securedRig) requestsTopic() string { return r.Name + ".requests" }

// runACLs, like the lists in the tests, is a row of docs/security.md.
func (r *securedRig) runACLs() []acl {
	return slices.Concat(
		[]acl{{aclWrite, kmsg.ACLResourceTypeTransactionalId, "ctcast." + r.Name}},
		onTopic(r.OffsetsTopic(), aclRead, aclWrite, aclDescribeConfigs, aclCreate),
		onTopic(r.requestsTopic(), aclRead, aclCreate),
		onTopic(r.Topic("dbo.users"), aclRead, aclWrite, aclDescribeConfigs, aclCreate),
	)
}

// without takes one right away, but for the Describe that it implies, whose
// lack would be met first.
func without(acls []acl, i int) []acl {
	acls = slices.Clone(acls)
	acls[i].operation = kmsg.ACLOperationDescribe
	return acls
}

// wantNamed fails the test unless a command failed and named an ACL.
func wantNamed(t *testing.T, result harness.Result, missing acl) {
	t.Helper()
	kind := strings.ToLower(strings.ReplaceAll(missing.kind.String(), "_", " "))
	operation := strings.ToLower(strings.ReplaceAll(missing.operation.String(), "_", ""))
	want := fmt.Sprintf("needs the acl %s on %s %s", operation, kind, missing.name)
	if result.Code == 0 || !strings.Contains(strings.ToLower(result.Stderr), want) {
		t.Errorf("exit %d without %q:\n%s", result.Code, want, result.Stderr)
	}
}

func TestRunNeedsEachOfItsACLsAndNoOther(t *testing.T) {
	t.Parallel()
	// A second load reads the requests, and the topic for keys that are gone.
	loadTwice := func(r *securedRig, acls []acl) harness.Result {
		run := append([]string{"run", "--until-caught-up", "--catch-up-timeout=30s"}, r.login("run", acls...)...)
		r.Capture()
		if first := r.Run(run...); first.Code != 0 {
			return first
		}
		r.MustRun("snapshot", "dbo.users", "--wait=0")
		return r.Run(run...)
	}
	r := newSecuredRig(t)
	if result := loadTwice(r, r.runACLs()); result.Code != 0 {
		t.Fatalf("exit %d", result.Code)
	}
	r.WantEvents("dbo.users", "r {id=1}", "r {id=1}")
	r.MustRun(append([]string{"check"}, r.login("check", r.runACLs()...)...)...)
	checked := r.Start(append([]string{"check"}, r.login("lesser", without(r.runACLs(), 2)...)...)...).WantExit(3).Stdout
	if !strings.Contains(checked, "the ACLs Write on") || !strings.Contains(checked, r.OffsetsTopic()) {
		t.Errorf("check did not miss the right to write the offsets:\n%s", checked)
	}

	for i, missing := range r.runACLs() {
		t.Run(fmt.Sprint(missing.operation, " ", strings.NewReplacer(r.Name, "NAME", r.Database, "DB").Replace(missing.name)), func(t *testing.T) {
			r := newSecuredRig(t)
			wantNamed(t, loadTwice(r, without(r.runACLs(), i)), r.runACLs()[i])
		})
	}
}

func TestOtherCommandsNeedEachOfTheirACLsAndNoOther(t *testing.T) {
	t.Parallel()
	r := newSecuredRig(t)
	r.CatchUp()
	state, table := onTopic(r.OffsetsTopic(), aclRead), r.Topic("dbo.users")
	for i, c := range []struct {
		args []string
		acls []acl
	}{
		{[]string{"offsets", "show"}, state},
		{[]string{"purge", "--dry-run"}, state},
		{[]string{"tail", "--from=earliest", "--until-end"}, append(onTopic(table, aclRead), state...)},
		{[]string{"audit"}, append(onTopic(table, aclRead), state...)},
		{[]string{"replay", "--until-end", "--rebuild", "--to=sqlite:" + filepath.Join(t.TempDir(), "copy.db")}, append(onTopic(table, aclRead, aclDescribeConfigs), state...)},
		{[]string{"snapshot", "dbo.users", "--wait=0"}, append(onTopic(r.requestsTopic(), aclWrite), state...)},
	} {
		as := func(user int, acls ...acl) harness.Result {
			return r.Run(slices.Concat(c.args, r.login(fmt.Sprint(i, "-", user), acls...))...)
		}
		if result := as(len(c.acls), c.acls...); result.Code != 0 {
			t.Errorf("%s: exit %d", c.args, result.Code)
		}
		for j, missing := range c.acls {
			wantNamed(t, as(j, without(c.acls, j)...), missing)
		}
	}
	result := r.Run(append([]string{"offsets", "show"}, r.login("nobody")...)...)
	wantNamed(t, result, onTopic(r.OffsetsTopic(), kmsg.ACLOperationDescribe)[0])
}

func TestAGroupNeedsOneMoreACLAndStatusOnlyOne(t *testing.T) {
	t.Parallel()
	r := newSecuredRig(t)
	group := r.Name + "-group"
	flags := append(r.login("member", r.runACLs()...), "--group", group)
	r.Start(append([]string{"run"}, flags...)...).WantExit(1, group, "Read")
	r.grant(r.Name+"-member", acl{aclRead, kmsg.ACLResourceTypeGroup, group})
	status := append([]string{"status"}, r.login("status", onTopic(r.OffsetsTopic(), aclRead)...)...)
	member := r.Stream(flags...)
	r.AwaitEvents("dbo.users", 1)
	r.Await("status to be content with one right", func() bool { return r.Run(status...).Code == 0 })
	member.Stop()
}
