package mssqlclient

import "strings"

// Proof is how a login proves who it is.
type Proof int

// The kinds of login that a server knows.
const (
	ByPassword Proof = iota
	ByWindows
	ByEntra
)

// Account is who a client connects as, and to which database.
type Account struct {
	Database string
	// Login is empty unless the settings give it as the server knows it.
	Login string
	Proof Proof
}

// Account returns the login and database that the settings name. It does not connect.
func (c *Client) Account() Account {
	account := Account{Database: c.base.Database, Login: c.login.user}
	switch {
	case c.login.usesToken():
		account.Login, account.Proof = "", ByEntra
	case c.login.method != authSQL:
		account.Proof = ByWindows
		if !strings.Contains(account.Login, `\`) {
			account.Login = ""
		}
	}
	return account
}
