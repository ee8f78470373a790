package connectorconfig

import "testing"

func TestTheConnectorsLoginIsCarriedOver(t *testing.T) {
	for want, properties := range map[string]Properties{
		"sqlserver://id@127.0.0.1:5?authentication=ActiveDirectoryMSI&database=shop": {
			"driver.authentication": "ActiveDirectoryMSI", "driver.msiClientId": "id",
		},
		"sqlserver://ann@127.0.0.1:5?IntegratedSecurity=true&authenticationScheme=NTLM&database=shop&domain=CORP": {
			"database.user": "ann", "database.integratedSecurity": "true", "database.authenticationScheme": "NTLM", "database.domain": "CORP",
		},
		"sqlserver://ann@127.0.0.1:5?TrustServerCertificate=true&database=shop": {
			"database.user": "ann", "driver.trustServerCertificate": "true", "driver.hostNameInCertificate": "db",
		},
	} {
		properties["database.hostname"], properties["database.port"] = "127.0.0.1", "5"
		_, s := imported(t, properties)
		wantEqual(t, s.Source.URL, want)
	}
}
