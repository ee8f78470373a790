package store

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// bucketAddress splits a location into the URL of the bucket and a folder in it.
func bucketAddress(location string) (*url.URL, string, error) {
	address, err := url.Parse(location)
	if err != nil || address.Host == "" {
		return nil, "", errors.New("the location is not a URL with a bucket, such as s3://bucket/data")
	}
	prefix := strings.Trim(path.Clean("/"+address.Path), "/")
	address.Path, address.RawPath = "", ""
	switch address.Scheme {
	case "s3", "s3a":
		address.Scheme = "s3"
	case "gs":
	case "az", "azblob":
		address.Scheme = "azblob"
	case "abfs", "abfss":
		if err := toBlobEndpoint(address); err != nil {
			return nil, "", err
		}
	default:
		return nil, "", fmt.Errorf("%s:// is not a known store; use a path, s3://, gs://, az:// or abfss://", address.Scheme)
	}
	if address.User != nil {
		return nil, "", errors.New("the location holds credentials; give them in the store's own environment variables")
	}
	return address, prefix, nil
}

// toBlobEndpoint rewrites the address of a Data Lake file system to that of the
// same container in its account's Blob service.
func toBlobEndpoint(address *url.URL) error {
	account, domain, found := strings.Cut(address.Host, ".dfs.")
	if _, hasPassword := address.User.Password(); !found || hasPassword || address.User.Username() == "" {
		return errors.New("an abfss location has the form abfss://container@account.dfs.core.windows.net/folder")
	}
	query := address.Query()
	query.Set("storage_account", account)
	query.Set("domain", "blob."+domain)
	*address = url.URL{Scheme: "azblob", Host: address.User.Username(), RawQuery: query.Encode()}
	return nil
}
