//go:build nocloud

package mssqlclient

import (
	"fmt"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

func (c *Client) checkEntra() error {
	return fmt.Errorf("logs in by %s, but this build of ctcast lacks the Azure SDK; build it without the nocloud tag, or supply tokens with %s",
		c.login.method, c.set(optTokenFile, "FILE"))
}

func (a *attempt) entraConnector(msdsn.Config) (*mssql.Connector, error) {
	return nil, a.client.checkEntra()
}
