package mssqlclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ctcast/ctcast/internal/client/credential"
)

const (
	authSQL       = "sql"
	authWindows   = "windows"
	authNTLM      = "ntlm"
	authKerberos  = "kerberos"
	authPrincipal = "service-principal"
	authManaged   = "managed-identity"
	authWorkload  = "workload-identity"
	authDefault   = "azure-default"
	authTokenFile = "token-file"
)

// AuthMethods lists the values of Settings.Auth, the default first.
func AuthMethods() []string {
	return []string{authSQL, authWindows, authNTLM, authKerberos, authPrincipal, authManaged, authWorkload, authDefault, authTokenFile}
}

var passwordMethods = []string{authSQL, authWindows, authNTLM, authKerberos, authPrincipal}

// login says who connects, and how that is proved.
type login struct {
	method, user, password string
	clientCert, tokenFile  string
}

// usesEntra reports whether ctcast itself asks Entra ID for tokens.
func (l login) usesEntra() bool {
	return slices.Contains([]string{authPrincipal, authManaged, authWorkload, authDefault}, l.method)
}

func (l login) usesToken() bool { return l.usesEntra() || l.method == authTokenFile }

func (c *Client) readLogin(o options) error {
	method, methodErr := c.chooseMethod(o)
	bind, bindErr := o.toggle(optChannelBinding)
	if err := cmp.Or(methodErr, bindErr); err != nil {
		return err
	}
	if err := c.checkCredentials(o, method); err != nil {
		return err
	}
	c.login = login{method: method, user: undouble(o[optUser]), password: o[optPassword], clientCert: o[optClientCert], tokenFile: o[optTokenFile]}
	l := &c.login
	if o[optDomain] != "" && !strings.Contains(l.user, `\`) {
		l.user = o[optDomain] + `\` + l.user
	}
	c.base.User, c.base.Password = l.user, l.password
	c.base.ServerSPN, c.base.EpaEnabled = o[optSPN], bind || c.base.EpaEnabled
	switch {
	case l.usesToken() && c.security.mode != msdsn.EncryptionRequired && c.security.mode != msdsn.EncryptionStrict:
		return fmt.Errorf("logs in with a token, which must not travel in the clear; use %s", c.set(optEncrypt, encryptRequired))
	case l.usesEntra():
		return c.checkEntra()
	case method == authTokenFile && l.tokenFile == "":
		return fmt.Errorf("logs in with a token file, but names none; add %s", c.set(optTokenFile, "FILE"))
	case method == authKerberos:
		return c.readKerberos(o)
	case method == authNTLM && (!strings.Contains(l.user, `\`) || l.password == ""):
		return fmt.Errorf(`logs in with NTLM, which needs a user such as DOMAIN\name, and %s`, c.passwordFlag)
	case method == authNTLM:
		c.base.Parameters["authenticator"] = "ntlm"
	case method == authWindows:
		c.base.Parameters["authenticator"] = "winsspi"
	}
	return nil
}

// chooseMethod takes the method that is named, or else the one that the credentials imply.
func (c *Client) chooseMethod(o options) (string, error) {
	const needsPerson = "needs a person"
	methods := map[string]string{
		"SqlPassword": authSQL, "NotSpecified": "",
		"ActiveDirectoryServicePrincipal": authPrincipal, "ActiveDirectoryServicePrincipalCertificate": authPrincipal, "ActiveDirectoryApplication": authPrincipal,
		"ActiveDirectoryManagedIdentity": authManaged, "ActiveDirectoryMSI": authManaged,
		"ActiveDirectoryWorkloadIdentity": authWorkload, "ActiveDirectoryDefault": authDefault,
		"ActiveDirectoryInteractive": needsPerson, "ActiveDirectoryDeviceCodeFlow": needsPerson, "ActiveDirectoryDeviceCode": needsPerson,
		"ActiveDirectoryPassword": needsPerson, "ActiveDirectoryIntegrated": needsPerson,
	}
	for _, method := range AuthMethods() {
		methods[method] = method
	}
	named, namedErr := choose(o, optAuth, methods, AuthMethods()...)
	scheme, schemeErr := choose(o, optScheme, map[string]string{
		"NTLM": authNTLM, "JavaKerberos": authKerberos, "krb5": authKerberos, "winsspi": authWindows, "NativeAuthentication": "",
	}, "NTLM", "JavaKerberos")
	integrated, integratedErr := o.toggle(optIntegrated)
	if err := cmp.Or(namedErr, schemeErr, integratedErr); err != nil {
		return "", err
	}
	switch {
	case named == needsPerson:
		return "", fmt.Errorf("asks for a person's Entra ID sign-in, which a service cannot renew; use %s, %s or, after `az login`, %s",
			c.set(optAuth, authPrincipal), authManaged, authDefault)
	case named != "" && (integrated || scheme != ""):
		return "", fmt.Errorf("has %s beside %s or %s; remove one", optAuth, optIntegrated, optScheme)
	}
	method := cmp.Or(named, scheme)
	domainUser := o[optDomain] != "" || strings.Contains(o[optUser], `\`)
	switch {
	case method != "":
	case o[optKeytab] != "" || o[optTicketCache] != "":
		method = authKerberos
	case integrated || domainUser:
		method = authWindows
	case o[optTokenFile] != "":
		method = authTokenFile
	default:
		method = authSQL
	}
	switch {
	case method != authWindows || runtime.GOOS == "windows":
		return method, nil
	case domainUser:
		return authNTLM, nil
	}
	return authKerberos, nil
}

// checkCredentials refuses a credential that the method would not use. Ignoring it would
// log in as someone other than the user expects.
func (c *Client) checkCredentials(o options, method string) error {
	kerberos := []string{authKerberos}
	for _, given := range []struct {
		option  string
		methods []string
	}{
		{optPassword, passwordMethods},
		{optUser, []string{authSQL, authWindows, authNTLM, authKerberos, authPrincipal, authManaged, authWorkload}},
		{optDomain, []string{authNTLM, authWindows}},
		{optClientCert, []string{authPrincipal}},
		{optTokenFile, []string{authTokenFile, authWorkload}},
		{optKeytab, kerberos}, {optTicketCache, kerberos}, {optKrb5Config, kerberos}, {optRealm, kerberos},
	} {
		if o[given.option] != "" && !slices.Contains(given.methods, method) {
			return fmt.Errorf("is given a %s, which the login method %s does not use; remove it, or use %s",
				given.option, method, c.set(optAuth, given.methods[0]))
		}
	}
	return nil
}

func (a *attempt) connector(config msdsn.Config) (*mssql.Connector, error) {
	switch {
	case a.client.login.method == authTokenFile:
		return mssql.NewSecurityTokenConnector(config, func(context.Context) (string, error) {
			token, err := readToken(a.client.login.tokenFile)
			if err != nil {
				// The failure is temporary, as the file may be about to be renewed.
				a.failure = temporary("cannot read the access token (%w); check %s", err, a.client.set(optTokenFile, "FILE"))
			}
			return token, err
		})
	case a.client.login.usesEntra():
		return a.entraConnector(config)
	}
	return mssql.NewConnectorConfig(config), nil
}

func readToken(path string) (string, error) {
	content, err := credential.ReadSecret(path)
	token := unwrap(content)
	switch {
	case err != nil:
		return "", err
	case token == "":
		return "", errors.New("the file is empty")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII || r == '{' }):
		return "", errors.New("the file must hold the token alone")
	}
	return token, nil
}

// explainRefusal suggests causes of error 18456. The server writes the real one only to
// its own log.
func (c *Client) explainRefusal() string {
	const refused = "was refused (SQL Server error 18456)"
	switch l := c.login; {
	case l.usesToken():
		return "the access token " + refused + "; check that it has not expired, and that its identity has a user in the database: CREATE USER [name] FROM EXTERNAL PROVIDER"
	case l.method == authKerberos || l.method == authWindows:
		return "the Windows login " + refused + `; check that the account has a login: CREATE LOGIN [DOMAIN\name] FROM WINDOWS`
	case l.user == "":
		return fmt.Sprintf("the login %s, and %s names no user; add one, or choose another way with %s", refused, c.name, c.set(optAuth, "METHOD"))
	case l.password == "":
		return fmt.Sprintf("login %q %s, and no password was given; give it as %s", l.user, refused, c.passwordFlag)
	}
	return fmt.Sprintf("login %q %s; check the user in %s, and %s, and that the server takes such logins%s",
		c.login.user, refused, c.name, c.passwordFlag, credential.PasswordHint(c.login.password))
}
