package mssqlclient

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/microsoft/go-mssqldb/msdsn"
)

const secret = "hunter2"

func settingsOf(text string) Settings {
	return Settings{Text: text, Name: "--source", PasswordFlag: "--source-password", FlagPrefix: "--source"}
}

func summary(c *Client) string {
	text := fmt.Sprintf("%v %s %s:%s:%s", c.servers, c.base.Database, c.login.method, c.base.User, c.base.Password)
	text += map[msdsn.Encryption]string{msdsn.EncryptionStrict: " strict", msdsn.EncryptionOff: " optional", msdsn.EncryptionDisabled: " off"}[c.security.mode]
	for _, trait := range []struct {
		has  bool
		word string
	}{
		{c.security.unverified, "unverified"}, {c.security.serverName != "", c.security.serverName},
		{c.base.ReadOnlyIntent, "read-only"}, {!c.base.MultiSubnetFailover, "one-by-one"},
	} {
		if trait.has {
			text += " " + trait.word
		}
	}
	return text
}

// pasted strings are only parsed: nothing looks their hosts up.
var pasted = map[string]string{
	"sqlserver://ann:p%40ss@db:1433?database=shop":                               "[db:1433] shop sql:ann:p@ss",
	"\ufeff SQLServer://ann:p@s;s@db/SALES?DATABASE=my+shop&Encrypt=STRICT \r\n": `[db\SALES] my shop sql:ann:p@s;s strict`,
	`sqlserver://CORP\ann:p@db\SALES?database=shop&authentication=ntlm`:          `[db\SALES] shop ntlm:CORP\ann:p`,
	"sqlserver://[::1]:14330?database=shop&user+id=ann&encrypt=disable":          "[[::1]:14330] shop sql:ann: off unverified",
	"sqlserver://db:1433;database=shop;user=ann;password={a@b;c}":                "[db:1433] shop sql:ann:a@b;c",

	"Server=tcp:x.database.windows.net,1433;Initial Catalog=shop;Persist Security Info=False;User ID=ann;Password=p w;" +
		"MultipleActiveResultSets=False;Encrypt=True;TrustServerCertificate=False;Connection Timeout=30;": "[x.database.windows.net:1433] shop sql:ann:p w",
	`data source = db\SALES , 1500 ; DATABASE=shop; uid=ann; pwd = " a;""b' " ; Encrypt=Mandatory`: `[db\SALES:1500] shop sql:ann: a;"b' `,
	`"Addr=.;Database=shop;User=ann;Password='it''s';Trust Server Certificate=yes"`:                "[localhost] shop sql:ann:it's unverified",
	`Server=db,1500\SALES;Database=shop;Encrypt=Optional;Column Encryption Setting=Disabled`:       `[db\SALES:1500] shop sql:: optional`,
	"Server=::1;Database=shop;Password=a=b&c;Application Intent=READONLY;MultiSubnetFailover=no":   "[[::1]] shop sql::a=b&c read-only one-by-one",
	"Server=db;\r\nFailover Partner=db2,1500;\r\nDatabase=shop;Authentication=Sql Password":        "[db db2:1500] shop sql::",
	"Provider=MSOLEDBSQL;Data Source=(local);Initial Catalog=shop;tokenFilePath=t":                 "[localhost] shop token-file::",
	`Server=.\\SQLEXPRESS;Database=shop;Authentication=ntlm;User Id=CORP\\ann;Password=a\\b`:       `[localhost\SQLEXPRESS] shop ntlm:CORP\ann:a\\b`,
	`Data Source=db;Initial Catalog=shop;Persist Security Info=True;User ID=ann;Pooling=False;MultipleActiveResultSets=False;Encrypt=True;` +
		`TrustServerCertificate=True;Application Name="SQL Server Management Studio";Command Timeout=0;Attestation Protocol=NotSpecified`: "[db] shop sql:ann: unverified",

	`jdbc:sqlserver://db\SALES:1433;databaseName=shop;user=ann;password={a;}}b};encrypt=true;`:                    `[db\SALES:1433] shop sql:ann:a;}b`,
	`JDBC:SQLSERVER://;serverName=db;portNumber=1500;instanceName=SALES;databaseName=shop;password="p"`:           `[db\SALES:1500] shop sql::"p"`,
	"jdbc:sqlserver://x.database.windows.net;database=shop;hostNameInCertificate=*.database.windows.net":          "[x.database.windows.net] shop sql::",
	"jdbc:sqlserver://10.0.0.1;database=shop;hostNameInCertificate=db;loginTimeout=30":                            "[10.0.0.1] shop sql:: db",
	"jdbc:sqlserver://db;database=s;integratedSecurity=true;authenticationScheme=NTLM;domain=C;user=a;password=p": `[db] s ntlm:C\a:p`,

	"Driver={ODBC Driver 18 for SQL Server};Server=tcp:db,1433;Database=shop;Uid=ann;Pwd='p;Encrypt=yes": "[db:1433] shop sql:ann:'p",
	"odbc:server=db;port=1500;database=shop;user id=ann;password={ p }":                                  "[db:1500] shop sql:ann: p ",
}

func TestConnectionStringsAreReadAsPasted(t *testing.T) {
	for text, want := range pasted {
		c, err := New(settingsOf(text))
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := summary(c); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestOtherDatabasesStringsAreNotClaimed(t *testing.T) {
	for _, text := range []string{
		"", "db:1433", "postgres://db/shop?x=;server=y", "sqlite:a;server=b", "delta:/lake", "db2://db/shop", "odbc://dsn;server=db",
		"host=db dbname=shop", "Driver={IBM DB2 ODBC DRIVER};Server=db", "jdbc:postgresql://db/shop",
	} {
		if IsConnectionString(text) {
			t.Errorf("%q was taken for SQL Server's", text)
		}
	}
}

func TestFlagsReplaceTheStringsOptions(t *testing.T) {
	for mode, want := range map[string]string{
		"required": "", "strict": " strict", "unverified": " unverified", "optional": " optional unverified", "off": " off unverified",
	} {
		s := settingsOf("Server=db;Database=shop;UID=ann;PWD=old;Encrypt=False;TrustServerCertificate=True;Integrated Security=SSPI")
		s.Password, s.Encrypt, s.Auth = "new", mode, "sql"
		if c, err := New(s); err != nil || summary(c) != "[db] shop sql:ann:new"+want {
			t.Errorf("%s gave %+v, %v", mode, c, err)
		}
	}
}

func TestMistakesAreNamedWithoutThePassword(t *testing.T) {
	const ado = "Server=db;Database=shop;UID=ann;PWD=" + secret + ";"
	for text, want := range map[string]string{
		ado + "Encrypts=Strict":                                        `option 5; the nearest is "encrypt"`,
		ado + "TrustServerCert=true":                                   `the nearest is "TrustServerCertificate"`,
		ado + "Encrypt=Strikt":                                         `the nearest is "strict"`,
		ado + "Encrypt=" + secret:                                      "unknown value for encrypt",
		ado + "ApplicationIntent=Read":                                 "ReadOnly, ReadWrite",
		ado + "Encrypt=true;Encrypt=false":                             "encrypt twice",
		ado + "Encrypt=strict;TrustServerCertificate=1":                "always verifies",
		ado + "certificate=ca.pem;TrustServerCertificate=1":            "told not to verify",
		ado + "certificate=" + secret:                                  "--source-ca FILE",
		ado + "Column Encryption Setting=Enabled":                      "Always Encrypted",
		ado + "trustStorePassword=" + secret:                           "keytool",
		ado + "guid conversion=true":                                   "change values",
		ado + "log=63":                                                 "row values",
		ado + "accessToken=" + secret:                                  "tokenFilePath",
		ado + "Authentication=Active Directory Interactive":            "service-principal",
		ado + "Authentication=Active Directory Default":                "password, which the login method azure-default does not use",
		ado + "Authentication=sql;Trusted_Connection=yes":              "remove one",
		ado + "Authentication=ntlm":                                    `DOMAIN\name`,
		ado + "clientCertPath=c.pem":                                   "--source-auth service-principal",
		ado + "krb5-keytabfile=k":                                      "keep one",
		ado + "Port=70000":                                             "from 1 to 65535",
		ado + secret:                                                   "no = in option 5",
		ado + secret + "=" + secret:                                    "rest of a password",
		ado + `App="` + secret:                                         "does not close",
		ado + "App={a}" + secret:                                       "does not close",
		ado + "App=\xff":                                               "UTF-8",
		ado + strings.Repeat(";", maxLength):                           "longer than 8 KiB",
		"Server=db;PWD=" + secret:                                      "names no database",
		`Server=np:\\db\pipe\sql\query;Database=shop`:                  "over TCP",
		`Server=(localdb)\MSSQLLocalDB;Database=shop`:                  "over TCP",
		"Server=db,1;Port=2;Database=shop":                             "two ports",
		"Server=db Password=" + secret + ";Database=shop":              "bad server",
		"Server=db;Database=shop;tokenFilePath=t;Encrypt=no":           "must not travel in the clear",
		"Server=db;Database=shop;Authentication=token-file":            "--source-token-file FILE",
		"Server=db;Database=shop;authenticator=krb5;krb5-configfile=/": "configuration cannot be read",
		"jdbc:sqlserver://ann:" + secret + "@db;database=shop":         "bad server",
		"sqlserver://ann:" + secret + "%zz@db?database=shop":           "--source-password",
		"sqlserver://ann:" + secret + "?@db?database=shop":             "--source-password",
		"sqlserver://ann:1/" + secret + "@db?database=shop":            "--source-password",
		"sqlserver://ann:a#" + secret + "@db?database=shop":            "--source-password",
		"sqlserver://db?database=shop;password=" + secret:              "malformed options",
		"mysql://ann:" + secret + "@db":                                "sqlserver://",
	} {
		_, err := New(settingsOf(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.100s\n got %v\nwant %s", text, err, want)
		}
	}
}

func wantPasswordBack(t *testing.T, password string) {
	t.Helper()
	quote := func(open, end string) string { return open + strings.ReplaceAll(password, end, end+end) + end }
	for _, text := range []string{
		"sqlserver://" + url.UserPassword("ann", password).String() + "@db?database=shop",
		"sqlserver://db?database=shop&password=" + url.QueryEscape(password),
		"Server=db;Password=" + quote(`"`, `"`) + ";Database=shop",
		"Password=" + quote("'", "'") + ";Server=db",
		"Driver={SQL Server};PWD=" + quote("{", "}") + ";Server=db",
		"jdbc:sqlserver://db;password=" + quote("{", "}"),
	} {
		if o, err := parse(text); err != nil || o[optPassword] != password {
			t.Fatalf("%q gave %q, %v", text, o[optPassword], err)
		}
	}
}

func TestAPasswordMayHoldAnyCharacter(t *testing.T) {
	pieces := append(strings.Split(`a é 😀 ; = & ? # / \ @ : % + , " ' { } 1`, " "), " ", "\n", ";driver=", ";server=")
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var password strings.Builder
		for range 1 + random.IntN(8) {
			password.WriteString(pieces[random.IntN(len(pieces))])
		}
		wantPasswordBack(t, password.String())
	}
}

func FuzzParse(f *testing.F) {
	for text := range pasted {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := parse(text)
		if err != nil {
			return
		}
		server, err := o.endpoint(optServer, optPort, optInstance)
		written := WithoutPassword(text)
		if err != nil || o[optDatabase] == "" || len(written) > maxLength {
			return
		}
		again, err := parse(written)
		if err != nil {
			t.Fatalf("%q cannot be read back: %v", written, err)
		}
		if same, err := again.endpoint(optServer, optPort, optInstance); err != nil || same != server || again[optPassword] != "" {
			t.Fatalf("%q has the server %v, not %v, or a password (%v)", written, same, server, err)
		}
		for _, name := range []string{optServer, optPort, optInstance, optPassword} {
			delete(o, name)
			delete(again, name)
		}
		if !maps.Equal(again, o) {
			t.Fatalf("%q has %q, not %q", written, again, o)
		}
	})
}
