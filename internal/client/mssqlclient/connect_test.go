package mssqlclient

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// rig is a simulator with a database shop, and a login ann that can enter it.
type rig struct {
	*sqlsim.Server
	t      *testing.T
	dialer mssql.Dialer
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dialer: &net.Dialer{}}
	var err error
	r.Server, err = sqlsim.Start(sqlsim.Options{})
	r.must(err)
	t.Cleanup(func() { r.must(r.Close()) })
	admin, err := sql.Open("sqlserver", r.URL(""))
	r.must(err)
	for _, statement := range []string{"CREATE DATABASE shop", "CREATE LOGIN ann WITH PASSWORD = '" + secret + "'; ALTER SERVER ROLE sysadmin ADD MEMBER ann"} {
		_, err = admin.ExecContext(t.Context(), statement)
		r.must(err)
	}
	r.must(admin.Close())
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) listen(e sqlsim.Endpoint) string {
	address, err := r.Listen(e)
	r.must(err)
	return address
}

func (r *rig) write(content []byte) string {
	path := filepath.Join(r.t.TempDir(), "file")
	r.must(os.WriteFile(path, content, 0o600))
	return path
}

func (r *rig) client(server, options string) *Client {
	r.t.Helper()
	c, err := New(settingsOf("Server=" + server + ";Database=shop;" + options))
	r.must(err)
	return c
}

// ask connects, and returns the value of an expression.
func (r *rig) ask(c *Client, silence time.Duration, expression string) (string, error) {
	session, err := c.Connect(r.t.Context(), r.dialer, silence)
	if err != nil {
		return "", err
	}
	defer func() { _ = session.Close() }() // the link may be dead
	statement, err := session.Prepare("SELECT CAST(" + expression + " AS nvarchar(99))")
	r.must(err)
	rows, err := statement.(*mssql.Stmt).QueryContext(r.t.Context(), nil)
	if err != nil {
		return "", err
	}
	row := make([]driver.Value, 1)
	err = errors.Join(rows.Next(row), rows.Close())
	return fmt.Sprint(row[0]), err
}

func (r *rig) wantAnn(c *Client) {
	r.t.Helper()
	if got, err := r.ask(c, time.Minute, "SUSER_SNAME()"); err != nil || got != "ann" {
		r.t.Errorf("logged in as %q, %v", got, err)
	}
}

func (r *rig) wantFailure(c *Client, temporary bool, parts ...string) {
	r.t.Helper()
	_, err := r.ask(c, time.Minute, "1")
	failure, ok := errors.AsType[*ConnectError](err)
	if !ok || failure.Temporary != temporary || strings.Contains(err.Error(), secret) {
		r.t.Errorf("got %v, want a failure with Temporary %v and no secret", err, temporary)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			r.t.Errorf("%q lacks %q", err, part)
		}
	}
}

const (
	unverified = "TrustServerCertificate=true;"
	asAnn      = unverified + "UID=ann;PWD=" + secret + ";"
	// nowhere is a port that the dialer of refuseNowhere refuses by itself.
	nowhere = "127.0.0.1:9"
)

type dialerFunc func(ctx context.Context, network, address string) (net.Conn, error)

func (f dialerFunc) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return f(ctx, network, address)
}

func (r *rig) refuseNowhere() {
	r.dialer = dialerFunc(func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == nowhere {
			return nil, errors.New("connection refused")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
}

func TestANamedInstanceIsFoundThroughTheBrowser(t *testing.T) {
	r := newRig(t)
	browser, err := net.ListenPacket("udp", "127.0.0.1:0")
	r.must(err)
	defer func() { r.must(browser.Close()) }()
	go func() {
		list := fmt.Sprintf("ServerName;DB;InstanceName;SALES;IsClustered;No;Version;16.0.1000.6;tcp;%d;;", netip.MustParseAddrPort(r.Addr()).Port())
		answer := append(binary.LittleEndian.AppendUint16([]byte{5}, uint16(len(list))), list...)
		for {
			_, from, err := browser.ReadFrom(make([]byte, 64))
			if err != nil {
				return
			}
			_, _ = browser.WriteTo(answer, from) // the client reports a lost answer
		}
	}()
	lookups := 0
	r.dialer = dialerFunc(func(ctx context.Context, network, address string) (net.Conn, error) {
		if network == "udp" {
			lookups, address = lookups+1, browser.LocalAddr().String()
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	r.wantAnn(r.client(`127.0.0.1\sales`, asAnn))
	r.wantFailure(r.client(`127.0.0.1\hr`, asAnn), true, "SQL Server Browser", "1434")
	if r.wantAnn(r.client(r.Addr()+`\hr`, asAnn)); lookups != 2 {
		t.Errorf("%d lookups, though a port needs none", lookups)
	}
}

func TestReadOnlyIntentIsRoutedToTheSecondary(t *testing.T) {
	r := newRig(t)
	r.refuseNowhere()
	secondary := r.listen(sqlsim.Endpoint{Secondary: true})
	listener := r.listen(sqlsim.Endpoint{RouteReadOnly: netip.MustParseAddrPort(secondary)})
	for intent, want := range map[string]string{"readonly": "READ_ONLY", "ReadWrite": "READ_WRITE"} {
		got, err := r.ask(r.client(listener, asAnn+"ApplicationIntent="+intent), time.Minute, "DATABASEPROPERTYEX('shop', 'Updateability')")
		if err != nil || got != want {
			t.Errorf("%s led to %s, %v", intent, got, err)
		}
	}
	r.wantFailure(r.client(secondary, asAnn), true, "secondary", "ApplicationIntent=ReadOnly")
	astray := r.listen(sqlsim.Endpoint{RouteReadOnly: netip.MustParseAddrPort(nowhere)})
	r.wantFailure(r.client(astray, asAnn+"ApplicationIntent=ReadOnly"), true, nowhere, "READ_ONLY_ROUTING_URL")
}

func TestTheFailoverPartnerIsTriedSecond(t *testing.T) {
	r := newRig(t)
	r.refuseNowhere()
	r.wantAnn(r.client(nowhere, asAnn+"Failover Partner="+r.Addr()))
	r.wantFailure(r.client(nowhere, asAnn+"Failover Partner="+nowhere), true, "failover partner")
}

func TestATokenFileIsReadForEachConnection(t *testing.T) {
	r := newRig(t)
	logins := map[string]string{"second": "ann"}
	server := r.listen(sqlsim.Endpoint{Directory: sqlsim.Directory{Only: true, Token: func(token string) string { return logins[token] }}})
	path := r.write(nil)
	c := r.client(server, unverified+"tokenFilePath="+path)
	r.wantFailure(c, true, "empty", "--source-token-file")
	r.must(os.WriteFile(path, []byte(secret), 0o600))
	r.wantFailure(c, false, "token was refused", "EXTERNAL PROVIDER")
	r.must(os.WriteFile(path, []byte("\ufeffsecond\r\n"), 0o600))
	r.wantAnn(c)
	r.must(os.WriteFile(path, asPowerShellWrites("second\r\n"), 0o600))
	r.wantAnn(c)
	r.wantFailure(r.client(server, asAnn), false, "refused")
}

func asPowerShellWrites(ascii string) []byte {
	encoded := []byte{0xFF, 0xFE}
	for _, c := range []byte(ascii) {
		encoded = append(encoded, c, 0)
	}
	return encoded
}

func TestABlankLineAfterThePasswordIsNamed(t *testing.T) {
	r := newRig(t)
	r.wantFailure(r.client(r.Addr(), unverified+"UID=ann;PWD={"+secret+"\n}"), false, "refused", "line end")
}

func TestALoginMayBeLongerThanAPacket(t *testing.T) {
	r := newRig(t)
	token := strings.Repeat("x", 3000)
	server := r.listen(sqlsim.Endpoint{Directory: sqlsim.Directory{Token: func(sent string) string { return map[string]string{token: "ann"}[sent] }}})
	for _, options := range []string{"", "Packet Size=8000;"} {
		r.wantAnn(r.client(server, unverified+options+"tokenFilePath="+r.write([]byte(token))))
	}
}

func TestPacketsAreAsLargeAsTheLoginAndEncryptionAllow(t *testing.T) {
	for options, want := range map[string]uint16{
		"Encrypt=disable":                     32767,
		"Encrypt=false":                       16383,
		"Encrypt=strict;Packet Size=32768":    16383,
		"Packet Size=8000":                    8000,
		`Authentication=ntlm;UID=C\ann;PWD=p`: 16383,
		"tokenFilePath=t;Packet Size=512":     512,
		"tokenFilePath=t;Packet Size=8000":    4096,
	} {
		if c, err := New(settingsOf("Server=db;Database=shop;" + options)); err != nil {
			t.Errorf("%s: %v", options, err)
		} else if c.base.PacketSize != want {
			t.Errorf("%s gave packets of %d bytes, want %d", options, c.base.PacketSize, want)
		}
	}
}

func TestARefusedLoginSaysWhenItHadNoPassword(t *testing.T) {
	r := newRig(t)
	server := strings.Replace(r.Addr(), ":", ",", 1)
	r.wantFailure(r.client(server, "Encrypt=disable;User ID=ann"), false, "no password was given")
	r.wantFailure(r.client(server, "Encrypt=disable;User ID=ann;Password=wrong"), false, "check the user")
}
