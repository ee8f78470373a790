package mssqlclient

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/go-krb5/krb5/credentials"
	"github.com/go-krb5/krb5/keytab"
	"github.com/go-krb5/krb5/krberror"
	"github.com/go-krb5/krb5/messages"
	_ "github.com/microsoft/go-mssqldb/integratedauth/krb5" // registers the authenticator

	"github.com/ctcast/ctcast/internal/smallfile"
)

// readKerberos chooses between a password, a keytab and a credential cache. The driver
// reads the file again for each connection.
func (c *Client) readKerberos(o options) error {
	findKDC, err := o.toggle(optFindKDC)
	if err != nil {
		return err
	}
	parameters := c.base.Parameters
	parameters["authenticator"], parameters[optRealm] = "krb5", o[optRealm]
	parameters[optFindKDC] = strconv.FormatBool(findKDC || o[optFindKDC] == "")

	files := options{optKrb5Config: cmp.Or(o[optKrb5Config], os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")}
	switch l := c.login; {
	case o[optKeytab] != "" && (l.password != "" || o[optTicketCache] != ""), o[optTicketCache] != "" && l.password != "":
		return errors.New("has more than one of a password, a keytab and a credential cache for Kerberos; keep one")
	case l.user == "" && (l.password != "" || o[optKeytab] != ""):
		return errors.New("names no user for its Kerberos password or keytab; add the principal, as name@REALM")
	case l.password != "":
	case l.user != "":
		files[optKeytab] = cmp.Or(o[optKeytab], os.Getenv("KRB5_CLIENT_KTNAME"))
		if files[optKeytab] == "" || o[optTicketCache] != "" {
			return fmt.Errorf("names a Kerberos user without a key; add %s, or leave the user out to use the ticket from kinit", c.set(optKeytab, "FILE"))
		}
	default:
		files[optTicketCache] = cmp.Or(o[optTicketCache], os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	}
	for _, file := range []struct{ option, what, remedy string }{
		{optKrb5Config, "configuration", "name it with KRB5_CONFIG or " + optKrb5Config},
		{optKeytab, "keytab", "check " + c.set(optKeytab, "FILE")},
		{optTicketCache, "credential cache", "only a file will do: set KRB5CCNAME=FILE:/path and run kinit, or use " + c.set(optKeytab, "FILE")},
	} {
		if files[file.option] == "" {
			continue
		}
		parameters[file.option] = strings.TrimPrefix(files[file.option], "FILE:")
		if _, err := smallfile.Read(parameters[file.option], maxFileBytes); err != nil {
			return fmt.Errorf("logs in with Kerberos, whose %s cannot be read (%w); %s", file.what, err, file.remedy)
		}
	}
	return nil
}

// checkKerberosFiles loads the files before the driver does, because the driver's error
// would quote a damaged keytab's keys. The failure is temporary, as either file may be
// in the middle of being renewed.
func (c *Client) checkKerberosFiles() *ConnectError {
	if path := c.base.Parameters[optKeytab]; path != "" && !loads(keytab.Load, path) {
		return temporary("the Kerberos keytab is missing, damaged or not a keytab; check %s", c.set(optKeytab, "FILE"))
	}
	if path := c.base.Parameters[optTicketCache]; path != "" && !loads(credentials.LoadCCache, path) {
		return temporary("the Kerberos credential cache is missing or damaged; run kinit")
	}
	return nil
}

func loads[T any](load func(path string) (T, error), path string) (ok bool) {
	defer func() { _ = recover() }() // the library can panic on a file that is cut short
	_, err := load(path)
	return err == nil
}

// explainKerberos returns nil for an error that is not Kerberos's.
func (a *attempt) explainKerberos(err error) *ConnectError {
	_, ofLibrary := errors.AsType[krberror.Krberror](err)
	_, ofKDC := errors.AsType[messages.KRBError](err)
	text := err.Error()
	has := func(part string) bool { return strings.Contains(text, part) }
	const failed = "cannot get a Kerberos ticket for SQL Server at %s (%w); %s"
	switch {
	case a.client.login.method != authKerberos:
		return nil
	case has("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return permanent(failed, a.server, err, "connect by the host name in the server's SPN, MSSQLSvc/host:port, or give it as "+a.client.set(optSPN, "SPN"))
	case has("KRB_AP_ERR_SKEW"), has("clock skew"):
		return permanent(failed, a.server, err, "set this machine's clock")
	case has(krberror.NetworkingError):
		return temporary(failed, a.server, err, "check that the realm's KDC in krb5.conf can be reached")
	case ofLibrary, ofKDC, has("krb5"), has("credential cache"), has("CCache"):
		return permanent(failed, a.server, err, "check the user, the realm in capitals, and the keytab or password; or renew the ticket with kinit")
	}
	return nil
}
