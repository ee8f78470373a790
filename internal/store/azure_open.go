//go:build !nocloud

package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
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

// azureClient takes the first of a key, a SAS token, a connection string and the default identity.
func azureClient(address *url.URL) (*container.Client, error) {
	service, err := readAzureService(address.Query())
	if err != nil {
		return nil, err
	}
	account, key, token := os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN")
	hasKey := account != "" && key != ""
	if connection := azureConnection(); !hasKey && token == "" && connection != "" {
		return container.NewClientFromConnectionString(connection, address.Host, nil)
	}
	endpoint, err := service.endpoint()
	if err != nil {
		return nil, err
	}
	endpoint += "/" + address.Host
	switch {
	case hasKey:
		credential, err := container.NewSharedKeyCredential(account, key)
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
		account: p.text("storage_account"), domain: cmp.Or(strings.ToLower(p.text("domain")), "blob.core.windows.net"),
		protocol: p.choice("protocol", "https", "http"), cdn: p.flag("cdn"), emulator: p.flag("localemu"),
	}
	for setting := range strings.SplitSeq(azureConnection(), ";") {
		if account, found := strings.CutPrefix(setting, "AccountName="); found {
			service.account = cmp.Or(service.account, account)
		}
	}
	return service, p.check()
}

// endpoint keeps credentials from going anywhere but to Azure, or to an emulator on this machine.
func (s azureService) endpoint() (string, error) {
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
