//go:build !nocloud

package store

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// azureServer serves the container c of the account a as the Blob service does.
type azureServer struct{ blobs map[string][]byte }

// startAzure returns the host and port of a server that answers the requests that it admits.
func startAzure(t *testing.T, admits func(*http.Request) bool) string {
	a, routes := azureServer{map[string][]byte{}}, http.NewServeMux()
	routes.HandleFunc("GET /a/c", a.list)
	routes.HandleFunc("PUT /a/c/{name...}", a.put)
	routes.HandleFunc("/a/c/{name...}", a.blob)
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		if !admits(r) {
			refuse(w, http.StatusForbidden, "AuthenticationFailed")
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
}

func (a azureServer) put(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(r.Body)
	switch _, exists := a.blobs[r.PathValue("name")]; {
	case err != nil:
		refuse(w, http.StatusBadRequest, "InvalidInput")
	case exists && r.Header.Get("If-None-Match") == "*":
		refuse(w, http.StatusConflict, "BlobAlreadyExists")
	default:
		a.blobs[r.PathValue("name")] = data
		w.WriteHeader(http.StatusCreated)
	}
}

func (a azureServer) blob(w http.ResponseWriter, r *http.Request) {
	switch data, exists := a.blobs[r.PathValue("name")]; {
	case !exists:
		refuse(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		delete(a.blobs, r.PathValue("name"))
		w.WriteHeader(http.StatusAccepted)
	default:
		r.Header.Set("Range", cmp.Or(r.Header.Get("X-Ms-Range"), r.Header.Get("Range")))
		w.Header().Set("ETag", `"`+azureETag(data)+`"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// azureETag is quoted in a header, and not in a listing.
func azureETag(data []byte) string { return fmt.Sprintf("0x%X", crc32.ChecksumIEEE(data)) }

// list gives one blob or one folder on each page.
func (a azureServer) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var found, next string
	for _, name := range slices.Sorted(maps.Keys(a.blobs)) {
		rest, inside := strings.CutPrefix(name, query.Get("prefix"))
		folder, _, nested := strings.Cut(rest, query.Get("delimiter"))
		if !inside || name < query.Get("startFrom") || folder <= query.Get("marker") {
			continue
		}
		if next = folder; nested {
			found = "<BlobPrefix><Name>" + query.Get("prefix") + folder + "/</Name></BlobPrefix>"
		} else {
			found = fmt.Sprintf("<Blob><Name>%s</Name><Properties><Last-Modified>Tue, 04 Mar 2031 01:02:03 GMT</Last-Modified>"+
				"<Etag>%s</Etag><Content-Length>%d</Content-Length></Properties></Blob>", name, azureETag(a.blobs[name]), len(a.blobs[name]))
		}
		break
	}
	w.Header().Set("Content-Type", "application/xml")
	_, _ = fmt.Fprintf(w, "<EnumerationResults><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", found, next)
}

// setAzureVariables sets those that start with AZURE_STORAGE, and clears the rest of them.
func setAzureVariables(t *testing.T, values map[string]string) {
	for name := range strings.FieldsSeq("_ACCOUNT _KEY _SAS_TOKEN _CONNECTION_STRING BLOB_CONNECTIONSTRING _DOMAIN _PROTOCOL _IS_CDN _IS_LOCAL_EMULATOR") {
		t.Setenv("AZURE_STORAGE"+name, values[name])
	}
}

func TestAzureKeepsTheContractWithEachCredential(t *testing.T) {
	signed := func(r *http.Request) bool { return strings.HasPrefix(r.Header.Get("Authorization"), "SharedKey a:") }
	t.Run("key", func(t *testing.T) {
		setAzureVariables(t, map[string]string{"_ACCOUNT": "a", "_KEY": "dGVzdA=="})
		checkContract(t, "az://c/some/lake?protocol=http&localemu=true&domain="+startAzure(t, signed))
	})
	for name, variables := range map[string]map[string]string{
		"key alone":                         {"_KEY": "dGVzdA=="},
		"key beside another account's name": {"_KEY": "dGVzdA==", "_ACCOUNT": "b"},
	} {
		t.Run(name, func(t *testing.T) {
			setAzureVariables(t, variables)
			checkContract(t, "az://c?storage_account=a&localemu=true&domain="+startAzure(t, signed))
		})
	}
	t.Run("SAS token", func(t *testing.T) {
		host := startAzure(t, func(r *http.Request) bool { return r.URL.Query().Get("sig") == "test" })
		setAzureVariables(t, map[string]string{"_SAS_TOKEN": "sv=1&sig=test", "_DOMAIN": host, "_PROTOCOL": "http", "_IS_LOCAL_EMULATOR": "true"})
		checkContract(t, "az://c?storage_account=a")
	})
	t.Run("connection string", func(t *testing.T) {
		setAzureVariables(t, map[string]string{"_CONNECTION_STRING": "AccountName=a;AccountKey=dGVzdA==;BlobEndpoint=http://" + startAzure(t, signed) + "/a"})
		checkContract(t, "az://c/lake")
	})
}

func TestAzureLocationsLeadOnlyToAzureOrAnEmulator(t *testing.T) {
	setAzureVariables(t, map[string]string{"_ACCOUNT": "a", "_KEY": "dGVzdA=="})
	for query, want := range map[string]string{
		"": "https://a.blob.core.windows.net/c",
		"storage_account=b&domain=blob.core.chinacloudapi.cn": "https://b.blob.core.chinacloudapi.cn/c",
		"localemu=true&domain=[::1]:1":                        "http://[::1]:1/a/c",
		"localemu=true&domain=store.invalid":                  "only an emulator on this machine",
		"protocol=http":                                       "only an emulator on this machine",
		"domain=store.invalid":                                "is not Azure's",
		"storage_account=store.invalid/":                      "letters and digits",
		"localemu=perhaps":                                    "localemu must be true or false",
		"account=b":                                           `unknown parameter "account"; it takes cdn, domain,`,
	} {
		client, err := azureClient(&url.URL{Host: "c", RawQuery: query})
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", query, err, want)
		} else if err == nil && client.URL() != want {
			t.Errorf("%s leads to %s, want %s", query, client.URL(), want)
		}
	}
}

// No request is sent: the test looks only at where the client would send one.
func TestAConnectionStringNeverLeadsToAnotherAccountThanTheLocations(t *testing.T) {
	const (
		named   = "abfss://c@a.dfs.core.windows.net/x"
		key     = ";AccountKey=dGVzdA=="
		atA     = "https://a.blob.core.windows.net/c"
		refused = `does not lead to the location's account "a"`
	)
	for _, c := range []struct{ location, connection, account, key, want string }{
		{location: named, connection: "AccountName=a" + key, want: atA},
		{location: named, connection: "AccountName=b" + key, want: refused},
		{location: named, connection: "AccountName=b" + key, key: "dGVzdA==", want: atA},
		{location: named, connection: "AccountName=a;EndpointSuffix=core.chinacloudapi.cn" + key, want: refused},
		{location: named, connection: "AccountName=a;BlobEndpoint=https://b.blob.core.windows.net" + key, want: refused},
		{location: named, connection: "BlobEndpoint=https://ab.blob.core.windows.net;SharedAccessSignature=sig=x", want: refused},
		{location: named, connection: "BlobEndpoint=https://a.blob.core.windows.net;SharedAccessSignature=sig=x", want: atA + "?sig=x"},
		{location: named, connection: "AccountName=b;BlobEndpoint=http://127.0.0.1:1/b" + key, want: refused},
		{location: named, connection: "AccountName=a;BlobEndpoint=http://127.0.0.1:1/a" + key, want: "http://127.0.0.1:1/a/c"},
		{location: named, connection: "AccountName=a;BlobEndpoint=https://store.invalid" + key, want: "https://store.invalid/c"},
		{location: "az://c", connection: "AccountName=b" + key, account: "a", want: refused},
		{location: "az://c", connection: "AccountName=b;EndpointSuffix=core.chinacloudapi.cn" + key, want: "https://b.blob.core.chinacloudapi.cn/c"},
	} {
		setAzureVariables(t, map[string]string{"_CONNECTION_STRING": c.connection, "_ACCOUNT": c.account, "_KEY": c.key})
		address, _, err := bucketAddress(c.location)
		must(t, err)
		client, err := azureClient(address)
		if err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		} else if err == nil && client.URL() != c.want {
			t.Errorf("%+v leads to %s", c, client.URL())
		}
	}
}
