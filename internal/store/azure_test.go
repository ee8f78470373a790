//go:build !nocloud

package store

import (
	"bytes"
	"cmp"
	"fmt"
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
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// list gives one blob or one folder on each page.
func (a azureServer) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var found, next string
	for _, name := range slices.Sorted(maps.Keys(a.blobs)) {
		rest, inside := strings.CutPrefix(name, query.Get("prefix"))
		folder, _, nested := strings.Cut(rest, query.Get("delimiter"))
		if !inside || folder <= query.Get("marker") {
			continue
		}
		if next = folder; nested {
			found = "<BlobPrefix><Name>" + query.Get("prefix") + folder + "/</Name></BlobPrefix>"
		} else {
			found = "<Blob><Name>" + name + "</Name><Properties><Last-Modified>Tue, 04 Mar 2031 01:02:03 GMT</Last-Modified></Properties></Blob>"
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
