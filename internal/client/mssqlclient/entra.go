//go:build !nocloud

package mssqlclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ctcast/ctcast/internal/smallfile"
)

func (c *Client) checkEntra() error {
	switch l := c.login; {
	case l.method != authPrincipal:
	case l.user == "":
		return errors.New("names no user for its service principal; add the client id, or client-id@tenant-id")
	case l.password == "" && l.clientCert == "":
		return fmt.Errorf("has no credential for its service principal; give the client secret as %s, or add %s", c.passwordFlag, c.set(optClientCert, "FILE"))
	}
	return nil
}

func (a *attempt) entraConnector(config msdsn.Config) (*mssql.Connector, error) {
	workflow := byte(mssql.FedAuthADALWorkflowPassword)
	if a.client.login.method == authManaged {
		workflow = mssql.FedAuthADALWorkflowMSI
	}
	return mssql.NewActiveDirectoryTokenConnector(config, workflow, func(ctx context.Context, resource, tokenService string) (string, error) {
		var token string
		token, a.failure = a.entraToken(ctx, strings.TrimSuffix(resource, "/"), path.Base(tokenService))
		if a.failure != nil {
			return "", a.failure
		}
		return token, nil
	})
}

// entraToken gets a token for the resource that the server names, if that is Azure SQL
// in one of Azure's clouds. So a false server can neither have a secret sent elsewhere,
// nor get a token for another service.
func (a *attempt) entraToken(ctx context.Context, resource, serversTenant string) (string, *ConnectError) {
	azure, known := map[string]cloud.Configuration{
		"https://database.windows.net":       cloud.AzurePublic,
		"https://database.usgovcloudapi.net": cloud.AzureGovernment,
		"https://database.chinacloudapi.cn":  cloud.AzureChina,
	}[resource]
	if !known {
		return "", permanent("SQL Server at %s asks for a token for %.100q, which is not Azure SQL; if that is right, get one yourself and use %s",
			a.server, resource, a.client.set(optTokenFile, "FILE"))
	}
	authority := cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), azure.ActiveDirectoryAuthorityHost)
	credential, err := a.credential(azcore.ClientOptions{Cloud: cloud.Configuration{ActiveDirectoryAuthorityHost: authority}}, serversTenant)
	if err != nil {
		return "", permanent("cannot log in by %s: %w", a.client.login.method, err)
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{resource + "/.default"}})
	if err == nil {
		return token.Token, nil
	}
	// The SDK's messages have many lines, and rules made of dashes.
	cause := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), "--", "")), " ")
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
		if status := refusal.RawResponse.StatusCode; status == http.StatusBadRequest || status == http.StatusUnauthorized {
			return "", permanent("the login by %s was refused a token (%.600s); check the client id, the tenant, and that the credential has not expired", a.client.login.method, cause)
		}
	}
	return "", temporary("cannot get a token by %s (%.600s); check that this machine has that identity and can reach Entra ID", a.client.login.method, cause)
}

// credential is made for each connection, so that it has no old token and reads renewed files.
func (a *attempt) credential(client azcore.ClientOptions, serversTenant string) (azcore.TokenCredential, error) {
	l := a.client.login
	id, tenant, _ := strings.Cut(l.user, "@")
	tenant = cmp.Or(tenant, os.Getenv("AZURE_TENANT_ID"), serversTenant)
	// Discovery would ask the public cloud about an authority that the user has chosen.
	const noDiscovery = true
	switch {
	case l.method == authManaged:
		managed := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: client}
		if id != "" {
			managed.ID = azidentity.ClientID(id)
		}
		return azidentity.NewManagedIdentityCredential(managed)
	case l.method == authWorkload:
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: client, ClientID: id, TenantID: tenant, TokenFilePath: l.tokenFile, DisableInstanceDiscovery: noDiscovery,
		})
	case l.method == authDefault:
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: noDiscovery})
	case l.clientCert == "":
		return azidentity.NewClientSecretCredential(tenant, id, l.password,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: noDiscovery})
	}
	content, err := smallfile.Read(l.clientCert, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate (%w); check %s", err, a.client.set(optClientCert, "FILE"))
	}
	certificates, key, err := azidentity.ParseCertificates(content, []byte(l.password))
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate (%w); %s takes PEM with an RSA key and no password, or PKCS #12 with %s",
			err, a.client.set(optClientCert, "FILE"), a.client.passwordFlag)
	}
	return azidentity.NewClientCertificateCredential(tenant, id, certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: noDiscovery})
}
