package integration_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

// awkwardPassword, like every secret of these tests, has a word to look for in output.
const (
	telltale        = "hunter2"
	awkwardPassword = " " + telltale + ` é😀'"\$%@:/#,=; `
)

// securedRig is a table of one row, and a broker that gives nobody a right unasked.
type securedRig struct {
	*harness.Env
	t *testing.T
}

func newSecuredRig(t *testing.T) *securedRig {
	t.Helper()
	r := &securedRig{harness.New(t, harness.SecuredKafka()), t}
	r.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY); INSERT dbo.users VALUES (1)`)
	r.EnableCDC("dbo.users")
	r.Set("partitions", "1")
	return r
}

// acl is a right to a resource. A name that ends in a dot is a prefix.
type acl struct {
	operation kmsg.ACLOperation
	kind      kmsg.ACLResourceType
	name      string
}

func onTopic(name string, operations ...kmsg.ACLOperation) []acl {
	acls := make([]acl, len(operations))
	for i, operation := range operations {
		acls[i] = acl{operation, kmsg.ACLResourceTypeTopic, name}
	}
	return acls
}

// grant returns once the broker goes by the ACLs, and so by every earlier change too.
func (r *securedRig) grant(user string, acls ...acl) {
	r.t.Helper()
	for _, a := range acls {
		builder := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(a.operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if strings.HasSuffix(a.name, ".") {
			builder.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		map[kmsg.ACLResourceType]func(...string) *kadm.ACLBuilder{
			kmsg.ACLResourceTypeTopic: builder.Topics, kmsg.ACLResourceTypeGroup: builder.Groups, kmsg.ACLResourceTypeTransactionalId: builder.TransactionalIDs,
		}[a.kind](a.name)
		created, err := r.Admin.CreateACLs(r.t.Context(), builder)
		if err != nil || created[0].Err != nil {
			r.t.Fatalf("grant %v: %v, %v", a, err, created)
		}
		r.Await("an ACL to take effect", func() bool {
			found, err := r.Admin.DescribeACLs(r.t.Context(), builder)
			return err == nil && len(found[0].Described) > 0
		})
	}
}

func (r *securedRig) grantAll(user string) {
	r.t.Helper()
	r.grant(user, acl{kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, r.Name + "."},
		acl{kmsg.ACLOperationAll, kmsg.ACLResourceTypeTransactionalId, "ctcast." + r.Name})
}

func (r *securedRig) setPassword(user string, mechanism kadm.ScramMechanism, password string) {
	r.t.Helper()
	altered, err := r.Admin.AlterUserSCRAMs(r.t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
	if err := cmp.Or(err, altered.Error()); err != nil {
		r.t.Fatal(err)
	}
}

// login makes a user with just some rights, and returns the flags to log in as it.
func (r *securedRig) login(role string, acls ...acl) []string {
	r.t.Helper()
	user := r.Name + "-" + role
	r.setPassword(user, kadm.ScramSha256, awkwardPassword)
	r.grant(user, append(acls, onTopic("unrelated", kmsg.ACLOperationDescribe)...)...)
	return []string{"--brokers", r.Secured.BareSASL, "--kafka-tls=false", "--kafka-sasl=scram-sha-256", "--kafka-user", user, "--kafka-password", awkwardPassword}
}

// overTLS returns flags for one of the broker's listeners that have TLS.
func (r *securedRig) overTLS(listener string, flags ...string) []string {
	return append([]string{"--brokers", listener, "--kafka-ca", r.WriteFile("ca.pem", r.Secured.Authority.Cert)}, flags...)
}

func wantNoSecret(t *testing.T, outputs ...string) {
	t.Helper()
	if text := fmt.Sprint(outputs); strings.Contains(text, telltale) {
		t.Errorf("a secret shows in %s", text)
	}
}
