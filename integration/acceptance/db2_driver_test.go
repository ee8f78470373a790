package acceptance

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/peer/child"
	"github.com/ctcast/ctcast/integration/peer/drda"
)

// ibmRig is ctcast with IBM's own driver, set up as docs/sources/db2.md says, and a
// listener that takes its logins.
type ibmRig struct {
	*harness.Env
	t *testing.T
	// folder has the files of the driver manager and of the driver.
	folder, library string
	server          *drda.Server
	port            int
}

func newIBMRig(t *testing.T, secure *tls.Config) *ibmRig {
	t.Parallel()
	harness.Program(t, "odbcinst")
	r := &ibmRig{t: t, library: child.Installed(t, "CTCAST_TEST_DB2_DRIVER", "IBM's driver for Db2"), folder: t.TempDir()}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r.port = listener.Addr().(*net.TCPAddr).Port
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	r.server = drda.Serve(listener)
	t.Cleanup(func() { _ = r.server.Close() })

	r.Env = harness.New(t, harness.FakeKafka())
	for _, variable := range []string{"ODBCSYSINI", "DB2CLIINIPATH", "DB2DSDRIVER_CFG_PATH", "DB2_DIAGPATH"} {
		r.Setenv(variable, r.folder)
	}
	r.Setenv("ODBCINI", filepath.Join(r.folder, "odbc.ini"))
	r.write("odbcinst.ini", strings.ReplaceAll(r.documented("ini", "[DB2]"), "/opt/ibm/clidriver/lib", filepath.Dir(r.library)))
	return r
}

// documented returns the block of docs/sources/db2.md that has a text, aimed at the listener.
func (r *ibmRig) documented(language, text string) string {
	r.t.Helper()
	page, err := os.ReadFile("../../docs/sources/db2.md")
	if err != nil {
		r.t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], text) {
			unindented := regexp.MustCompile(`(?m)^ +`).ReplaceAllString(block[1], "")
			return strings.NewReplacer("db.example.com", "127.0.0.1", "50000", fmt.Sprint(r.port)).Replace(unindented)
		}
	}
	r.t.Fatalf("docs/sources/db2.md has no block with %q", text)
	return ""
}

func (r *ibmRig) write(name, content string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.folder, name), []byte(content), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *ibmRig) address(user *url.Userinfo) string {
	return fmt.Sprintf("db2://%s@127.0.0.1:%d/shop", user, r.port)
}

// wantLogin also wants no second try, as wrong passwords can lock an account.
func (r *ibmRig) wantLogin(user, password string, flags ...string) {
	r.t.Helper()
	result := r.Start(append([]string{"run"}, flags...)...).WantExit(1, "the login to Db2 was refused")
	want := []drda.Login{{Database: "SHOP", User: user, Password: password}}
	if got := r.server.TakeLogins(); !slices.Equal(got, want) {
		r.t.Errorf("%q gives the logins %q, want %q", flags, got, want)
	}
	if strings.Contains(result.Stderr, password) {
		r.t.Errorf("the password is shown:\n%s", result.Stderr)
	}
}

func TestDb2DriverSendsPasswordsAsTyped(t *testing.T) {
	r := newIBMRig(t, nil)
	for _, password := range []string{"hush%41+", "{hush}", "{hush", "hu}}sh}", `'hu="sh'\ `, "hüsh€😀"} {
		r.wantLogin("ctcast", password, "--source", r.address(url.User("ctcast")), "--source-password", password)
	}
	r.wantLogin("a+{b}", "hush%+@", "--source", r.address(url.UserPassword("a+{b}", "hush%+@")))
}

func TestDb2DriverIsNotGivenWhatItWouldCut(t *testing.T) {
	r := newIBMRig(t, nil)
	r.Set("source", r.address(url.User("ctcast")))
	r.Start("run", "--source-password", "hu;sh").WantExit(2, "the password contains a semicolon")
	r.Start("run", "--source-password", " hush").WantExit(2, "the password begins with a blank")
	r.Start("run", "--source", r.address(url.UserPassword("ctcast", "hush"))+"?CurrentSchema=a%3Bb").WantExit(2, "CurrentSchema contains a semicolon")
	if got := r.server.TakeLogins(); len(got) > 0 {
		t.Errorf("the server has had the logins %q", got)
	}
}

func TestDb2DriverFindsDataSourcesInItsOwnFiles(t *testing.T) {
	r := newIBMRig(t, nil)
	r.Set("source-password", "hush+")
	const address = "db2://ctcast@/?dsn=SHOP"
	dataSource := r.documented("ini", "[SHOP]")

	// The driver manager's file is not enough.
	r.write("odbc.ini", dataSource+"Driver = "+r.library+"\n")
	r.Start("run", "--source", address).WantExit(1, "define it in db2cli.ini or db2dsdriver.cfg")
	r.write("db2cli.ini", dataSource)
	r.wantLogin("ctcast", "hush+", "--source", address)

	// Nor is it needed.
	r.write("odbc.ini", "")
	r.wantLogin("ctcast", "hush+", "--source", address)
	r.write("db2dsdriver.cfg", fmt.Sprintf(
		`<configuration><dsncollection><dsn alias="OTHER" name="shop" host="127.0.0.1" port="%d"/></dsncollection></configuration>`, r.port))
	r.wantLogin("ctcast", "hush+", "--source", "db2://ctcast@/?dsn=OTHER")
}

func TestDb2DriverThatIsNotRegisteredCanBeNamedByItsPath(t *testing.T) {
	r := newIBMRig(t, nil)
	address := r.address(url.UserPassword("ctcast", "hush"))
	r.write("odbcinst.ini", "")
	r.Start("run", "--source", address).WantExit(1, "register its lib/"+filepath.Base(r.library), "?driver=")
	r.wantLogin("ctcast", "hush", "--source", address+"?driver="+url.QueryEscape(r.library))
}

func TestDb2DriverEncryptsAsDocumented(t *testing.T) {
	// This lends its certificate, which is for 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	r := newIBMRig(t, &tls.Config{Certificates: lender.TLS.Certificates})
	r.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	options := "?Security=SSL&SSLServerCertificate=" + url.QueryEscape(filepath.Join(r.folder, "ca.pem"))
	r.wantLogin("ctcast", "hush", "--source", r.address(url.UserPassword("ctcast", "hush"))+options)
}
