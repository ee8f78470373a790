package harness

import "testing"

func TestNoAddressIsLeftToTheDriversDefaults(t *testing.T) {
	for address, whole := range map[string]bool{
		"sqlserver://sa:p@127.0.0.1:5?database=d": true,
		"sqlserver://sa:p@127.0.0.1?database=d":   false,
		"sqlserver://:5":                          false,
		"postgres://u@127.0.0.1:5/d":              false,
		"":                                        false,
	} {
		if _, err := sqlServerAddress(address); (err == nil) != whole {
			t.Errorf("%q gives %v", address, err)
		}
	}
}
