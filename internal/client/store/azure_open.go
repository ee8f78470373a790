//go:build !nocloud

package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

func openAzure(address *url.URL) (objects, error) {
	client, err := azureClient(address)
	if err != nil {
		return nil, err
	}
	return azureContainer{client}, nil
}

// azureClient uses the first credential that is given: a key with AZURE_STORAGE_ACCOUNT,
// a SAS token, a connection string, a key alone, or the default identity. None of them
// can lead to another account than the location's.
func azureClient(address *url.URL) (*container.Client, error) {
	service, err := readAzureService(address.Query())
	if err != nil {
		return nil, err
	}
	key, token := os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN")
	keyFirst := key != "" && os.Getenv("AZURE_STORAGE_ACCOUNT") != ""
	if connection := azureConnection(); connection != "" && !keyFirst && token == "" {
		client, err := container.NewClientFromConnectionString(connection, address.Host, nil)
		if err != nil || service.isAt(client.URL()) {
			return client, err
		}
		if key == "" {
			return nil, fmt.Errorf("the connection string in AZURE_STORAGE_CONNECTION_STRING does not lead to the location's account %q; "+
				"give that account's connection string, or its key in AZURE_STORAGE_KEY", service.account)
		}
	}
	endpoint, err := service.endpoint()
	if err != nil {
		return nil, err
	}
	endpoint += "/" + address.Host
	switch {
	case keyFirst, key != "" && token == "":
		credential, err := container.NewSharedKeyCredential(service.account, key)
		if err != nil {
			return nil, fmt.Errorf("%w; check AZURE_STORAGE_KEY", err)
		}
		return container.NewClientWithSharedKeyCredential(endpoint, credential, nil)
	case token != "":
		return container.NewClientWithNoCredential(endpoint+"?"+strings.TrimPrefix(token, "?"), nil)
	default:
		credential, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, err
		}
		return container.NewClient(endpoint, credential, nil)
	}
}

func azureConnection() string {
	return cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
}

// azureService says where an account's Blob service is.
type azureService struct {
	account, domain, protocol string
	cdn, emulator             bool
}

// readAzureService takes each setting from the location, or else from its variable.
func readAzureService(given url.Values) (azureService, error) {
	for name, variable := range map[string]string{
		"storage_account": "AZURE_STORAGE_ACCOUNT", "domain": "AZURE_STORAGE_DOMAIN", "protocol": "AZURE_STORAGE_PROTOCOL",
		"cdn": "AZURE_STORAGE_IS_CDN", "localemu": "AZURE_STORAGE_IS_LOCAL_EMULATOR",
	} {
		given.Set(name, cmp.Or(given.Get(name), os.Getenv(variable)))
	}
	p := &parameters{given: given}
	service := azureService{
		account: p.text("storage_account"), domain: strings.ToLower(p.text("domain")),
		protocol: p.choice("protocol", "https", "http"), cdn: p.flag("cdn"), emulator: p.flag("localemu"),
	}
	service.account = cmp.Or(service.account, connectionAccount())
	return service, p.check()
}

func connectionAccount() string {
	for setting := range strings.SplitSeq(azureConnection(), ";") {
		if account, found := strings.CutPrefix(setting, "AccountName="); found {
			return account
		}
	}
	return ""
}

// isAt reports whether the container that a connection string leads to is in the account.
func (s azureService) isAt(containerURL string) bool {
	address, err := url.Parse(containerURL)
	if err != nil {
		return false
	}
	if s.account == "" {
		return true // Only the connection string says where the account is.
	}
	host := strings.ToLower(address.Hostname())
	if strings.Contains(host, ".blob.") {
		return strings.HasPrefix(host, strings.ToLower(s.account)+".") && strings.HasSuffix(host, s.domain)
	}
	// An emulator has the account in the path, and a custom domain nowhere.
	account := strings.Trim(path.Dir(address.Path), "/")
	return strings.EqualFold(s.account, cmp.Or(account, connectionAccount()))
}

// endpoint keeps credentials from going anywhere but to Azure, or to an emulator on this machine.
func (s azureService) endpoint() (string, error) {
	s.domain = cmp.Or(s.domain, "blob.core.windows.net")
	domains := []string{"blob.core.windows.net", "blob.core.usgovcloudapi.net", "blob.core.chinacloudapi.cn", "blob.core.cloudapi.de"}
	switch {
	case s.account == "" || strings.ContainsFunc(s.account, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }):
		return "", errors.New("the storage account needs a name of letters and digits; set AZURE_STORAGE_ACCOUNT, or the location's parameter storage_account")
	case s.emulator && s.protocol != "https" && isLoopback(s.domain):
		return "http://" + s.domain + "/" + s.account, nil
	case s.emulator || s.protocol == "http":
		return "", errors.New("only an emulator on this machine is reached by http, as with localemu=true&domain=127.0.0.1:10000; for any other, use a connection string")
	case !slices.Contains(domains, s.domain):
		return "", fmt.Errorf("the domain %q is not Azure's; use one of %s, or a connection string", s.domain, strings.Join(domains, ", "))
	case s.cdn:
		return "https://" + s.domain, nil
	default:
		return "https://" + s.account + "." + s.domain, nil
	}
}

func isLoopback(domain string) bool {
	address, err := url.Parse("http://" + domain)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(address.Hostname())
	return address.Hostname() == "localhost" || strings.HasSuffix(address.Hostname(), ".localhost") || err == nil && ip.IsLoopback()
}
