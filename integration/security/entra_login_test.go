//go:build !nocloud && linux

// Only on Linux can a variable make ctcast trust the token service's certificate.

package security_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/pki"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const (
	entraTenant   = "11111111-2222-3333-4444-555555555555"
	entraSecret   = "entra-client-secret"
	entraResource = "https://database.windows.net"
)

// entraRig has a token service on loopback, and a server that takes only its tokens.
type entraRig struct {
	*loginRig
	service *httptest.Server
	server  *harness.Proxy
	ca      string

	mu sync.Mutex
	// valid holds the tokens that have not expired, and proofs what each was issued for.
	valid  map[string]bool
	proofs []string
}

func newEntraRig(t *testing.T) *entraRig {
	r := &entraRig{loginRig: newLoginRig(t), valid: map[string]bool{}}
	authority := pki.NewAuthority()
	r.ca = r.WriteFile("ca.pem", authority.Cert)
	r.service = httptest.NewUnstartedServer(http.HandlerFunc(r.serveTokens))
	r.service.TLS = authority.Server(tls.NoClientCert)
	r.service.StartTLS()
	t.Cleanup(r.service.Close)
	r.server = harness.NewProxy(t, r.listen(sqlsim.Endpoint{Certificate: pki.Presented(authority.Issue("db")), Directory: r.directory(entraResource + "/")}))
	// These keep the SDK on loopback, away from Azure and from any metadata address.
	for name, value := range map[string]string{
		"SSL_CERT_FILE": r.ca, "AZURE_AUTHORITY_HOST": r.service.URL, "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
		"IDENTITY_ENDPOINT": r.service.URL + "/identity", "IDENTITY_HEADER": "managed", "IDENTITY_SERVER_THUMBPRINT": "",
		"AZURE_REGIONAL_AUTHORITY_NAME": "", "MSAL_FORCE_REGION": "", "AZURE_TENANT_ID": "",
	} {
		r.Setenv(name, value)
	}
	return r
}

func (r *entraRig) directory(resource string) sqlsim.Directory {
	return sqlsim.Directory{Only: true, TokenService: r.service.URL + "/" + entraTenant, Resource: resource, Token: func(token string) string {
		r.mu.Lock()
		defer r.mu.Unlock()
		return map[bool]string{true: "sa"}[r.valid[token]]
	}}
}

func (r *entraRig) serveTokens(w http.ResponseWriter, request *http.Request) {
	tenant, proof := r.service.URL+"/"+entraTenant, ""
	switch assertion := request.FormValue("client_assertion"); {
	case request.URL.Path == "/"+entraTenant+"/v2.0/.well-known/openid-configuration":
		_, _ = fmt.Fprintf(w, `{"issuer": "%[1]s/v2.0", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token"}`, tenant)
		return
	case request.Header.Get("X-Identity-Header") == "managed" && request.FormValue("resource") == entraResource:
		proof = "managed"
	case !strings.Contains(request.FormValue("scope"), entraResource+"/.default"):
	case request.FormValue("client_secret") == entraSecret:
		proof = "secret"
	case assertion == "from-kubernetes":
		proof = "workload"
	case strings.Count(assertion, ".") == 2:
		proof = "certificate"
	}
	if proof == "" {
		http.Error(w, `{"error": "invalid_client", "error_description": "AADSTS7000215"}`, http.StatusUnauthorized)
		return
	}
	token := strings.Repeat(rand.Text(), 100) // as long as a real one, and so more than a packet
	r.mu.Lock()
	defer r.mu.Unlock()
	r.valid[token], r.proofs = true, append(r.proofs, proof+" "+request.FormValue("client_id"))
	_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token)
}

// expire ends every token and connection, and returns the latest proof.
func (r *entraRig) expire() (proof string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.valid)
	r.server.Cut()
	if len(r.proofs) > 0 {
		proof, r.proofs = r.proofs[len(r.proofs)-1], nil
	}
	return proof
}

func (r *entraRig) connection(database, options string) string {
	return "Server=" + r.server.URL + ";Database=" + database + ";" + options
}

// clientCertificate has an RSA key, the only kind that Entra ID takes.
func (r *entraRig) clientCertificate() string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		r.t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		r.t.Fatal(err)
	}
	return r.WriteFile("client.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
}

func TestEveryKindOfEntraIdentityLogsIn(t *testing.T) {
	t.Parallel()
	r := newEntraRig(t)
	want := func(proof, options string, flags ...string) {
		t.Helper()
		r.wantFlow(r.connection(r.Database, options), flags...)
		if got := r.expire(); got != proof {
			t.Errorf("%s %q logged in by %q, want %q", options, flags, got, proof)
		}
	}
	want("secret app", "UID=app@"+entraTenant, "--source-auth", "service-principal", "--source-password", entraSecret)
	want("certificate app", "UID=app", "--source-auth", "service-principal", "--source-client-cert", r.clientCertificate())
	want("managed ", "Authentication=Active Directory Managed Identity")
	want("managed assigned", "UID=assigned;Authentication=ActiveDirectoryMSI")
	r.Setenv("AZURE_CLIENT_ID", "pod")
	r.Setenv("AZURE_FEDERATED_TOKEN_FILE", r.WriteFile("assertion", "from-kubernetes"))
	want("workload pod", "", "--source-auth", "workload-identity")
	r.Setenv("AZURE_TENANT_ID", entraTenant)
	r.Setenv("AZURE_CLIENT_SECRET", entraSecret)
	want("secret pod", `Authentication="Active Directory Default"`)

	const wrongSecret = "hunter2-S3cret"
	const principal = "Authentication=Active Directory Service Principal;UID=app;PWD="
	refused := r.start(r.connection(r.Database, principal+wrongSecret)).WantExit(1, "AADSTS7000215", "check the client id")
	if strings.Contains(refused.Stderr, wrongSecret) {
		t.Errorf("the secret is in %s", refused.Stderr)
	}
	r.start(r.asSA(r.server.URL)).WantExit(1, "refused")
	at := func(e sqlsim.Endpoint) string {
		return "TrustServerCertificate=true;Server=" + r.listen(e) + ";Database=" + r.Database + ";" + principal + entraSecret
	}
	r.start(at(sqlsim.Endpoint{})).WantExit(1, "does not take Entra ID logins")
	r.start(at(sqlsim.Endpoint{Directory: r.directory("api://another-service")})).WantExit(1, "not Azure SQL")
}

func TestEveryCommandGetsAFreshTokenAfterExpiry(t *testing.T) {
	t.Parallel()
	r := newEntraRig(t)
	const principal = "Authentication=ActiveDirectoryServicePrincipal;UID=app;PWD=" + entraSecret
	target := r.connection("copy", principal)
	r.Set("source", r.connection(r.Database, principal))
	// expireAt ends all tokens in the middle of a read of the table.
	expireAt := func(read int) (happened func() bool) {
		var mu sync.Mutex
		r.Sim.Intercept(func(s sqlsim.Statement) error {
			mu.Lock()
			defer mu.Unlock()
			if strings.Contains(s.Text, "FROM [dbo].[orders]") {
				read--
				if read == 0 {
					r.expire()
				}
			}
			return nil
		})
		return func() bool { mu.Lock(); defer mu.Unlock(); return read <= 0 }
	}
	for range 9 {
		r.insert()
	}

	happened := expireAt(3)
	running := r.Stream("--chunk-rows", "2")
	r.AwaitEvents("dbo.orders", r.rows)
	if !happened() {
		t.Error("the load was not interrupted")
	}

	replaying := r.Start("replay", "--to", target, "--batch-interval", "20ms")
	copied := r.Connect("copy")
	for range 2 {
		r.insert()
		r.Await("the copy", func() bool {
			var rows int
			return copied.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM dbo.orders").Scan(&rows) == nil && rows == r.rows
		})
		r.expire()
	}

	happened = expireAt(1)
	r.MustRun("audit", "--against", target)
	if !happened() {
		t.Error("the audit was not interrupted")
	}
	replaying.Stop()
	running.Stop()
	if events := r.Events("dbo.orders"); len(events) != r.rows {
		t.Errorf("%d events for %d rows", len(events), r.rows)
	}
}
