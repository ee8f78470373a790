package rig

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
)

// Every secret of these tests has the word Telltale, so that a leak can be found.
// AwkwardPassword also has the characters that quoting gets wrong.
const (
	Telltale        = "hunter2"
	AwkwardPassword = " " + Telltale + ` é😀'"\$%@:/#,=; `
)

// Secured is a pipeline on a broker that denies whatever no ACL allows.
type Secured struct {
	*Rig
}

// NewSecured returns a pipeline whose table dbo.users has one row.
func NewSecured(t *testing.T) *Secured {
	t.Helper()
	r := &Secured{On(t, harness.New(t, harness.SecuredKafka()))}
	r.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY); INSERT dbo.users VALUES (1)`)
	r.EnableCDC("dbo.users")
	r.Set("partitions", "1")
	return r
}

// ACL is a right to a resource. A name that ends in a dot is a prefix.
type ACL struct {
	Operation kmsg.ACLOperation
	Kind      kmsg.ACLResourceType
	Name      string
}

// OnTopic returns an ACL for each of some operations on a topic.
func OnTopic(name string, operations ...kmsg.ACLOperation) []ACL {
	acls := make([]ACL, len(operations))
	for i, operation := range operations {
		acls[i] = ACL{operation, kmsg.ACLResourceTypeTopic, name}
	}
	return acls
}

// Grant gives a user some ACLs, and waits until the broker applies them. By then it has
// applied every earlier change too, such as a new password.
func (r *Secured) Grant(user string, acls ...ACL) {
	r.T.Helper()
	for _, a := range acls {
		builder := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(a.Operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if strings.HasSuffix(a.Name, ".") {
			builder.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		map[kmsg.ACLResourceType]func(...string) *kadm.ACLBuilder{
			kmsg.ACLResourceTypeTopic: builder.Topics, kmsg.ACLResourceTypeGroup: builder.Groups, kmsg.ACLResourceTypeTransactionalId: builder.TransactionalIDs,
		}[a.Kind](a.Name)
		created, err := r.Admin.CreateACLs(r.T.Context(), builder)
		if err != nil || created[0].Err != nil {
			r.T.Fatalf("grant %v: %v, %v", a, err, created)
		}
		r.Await("an ACL to take effect", func() bool {
			found, err := r.Admin.DescribeACLs(r.T.Context(), builder)
			return err == nil && len(found[0].Described) > 0
		})
	}
}

// GrantAll gives a user every right to the pipeline's topics and transactional id.
func (r *Secured) GrantAll(user string) {
	r.T.Helper()
	r.Grant(user, ACL{kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, r.Name + "."},
		ACL{kmsg.ACLOperationAll, kmsg.ACLResourceTypeTransactionalId, "ctcast." + r.Name})
}

// SetPassword sets a user's SCRAM password.
func (r *Secured) SetPassword(user string, mechanism kadm.ScramMechanism, password string) {
	r.T.Helper()
	altered, err := r.Admin.AlterUserSCRAMs(r.T.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
	if err := cmp.Or(err, altered.Error()); err != nil {
		r.T.Fatal(err)
	}
}

// Login makes a user with just some rights, and returns the flags to log in as it.
func (r *Secured) Login(role string, acls ...ACL) []string {
	r.T.Helper()
	user := r.Name + "-" + role
	r.SetPassword(user, kadm.ScramSha256, AwkwardPassword)
	r.Grant(user, append(acls, OnTopic("unrelated", kmsg.ACLOperationDescribe)...)...)
	return []string{"--brokers", r.Secured.BareSASL, "--kafka-tls=false", "--kafka-sasl=scram-sha-256", "--kafka-user", user, "--kafka-password", AwkwardPassword}
}

// OverTLS returns flags for one of the broker's listeners that have TLS.
func (r *Secured) OverTLS(listener string, flags ...string) []string {
	return append([]string{"--brokers", listener, "--kafka-ca", r.WriteFile("ca.pem", r.Secured.Authority.Cert)}, flags...)
}

// WantNoSecret checks that no output has the word Telltale.
func WantNoSecret(t testing.TB, outputs ...string) {
	t.Helper()
	if text := fmt.Sprint(outputs); strings.Contains(text, Telltale) {
		t.Errorf("a secret shows in %s", text)
	}
}
