package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestPasswordsOfEveryConnectionStringFormAreHidden(t *testing.T) {
	for _, text := range []string{
		`Server=db;Password="hunter;""hunter";UID=ann`, `Server=db;pwd = 'hunter;''hunter';UID=ann`, "Server=db;PWD={hunter;}}hunter};UID=ann",
		"Server=db;Password=hunter hunter&hunter;UID=ann", "UID=ann;Password={hunter;hunter", "UID=ann;Password={hunter}hunter",
		"jdbc:sqlserver://db;trustStorePassword=hunter;accessToken=hunter;AADSecurePrincipalSecret=hunter;user=ann",
		"sqlserver://db?password=hunter;hunter&user=ann", "sqlserver://ann:hunter hunter@db", "sqlserver://ann@tenant:hunter@db",
	} {
		for _, message := range []string{text, fmt.Sprintf("cannot open %q", text)} {
			if got := HideSecrets(message); strings.Contains(got, "hunter") || !strings.Contains(got, "ann") {
				t.Errorf("%s became %s", message, got)
			}
		}
	}
}
