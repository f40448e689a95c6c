package tfrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	stateName      = "terraform.tfstate"
	workspacesName = "terraform.tfstate.d"
	lockName       = ".terraform.lock.hcl"
	// maxRecordSize limits the small files that `terraform init` writes.
	maxRecordSize = 64 << 20
)

var (
	// blobSettings together name an azurerm state.
	blobSettings = []string{"storage_account_name", "container_name", "key"}
	// placeSettings are the settings, of any backend, that locate its state.
	placeSettings = slices.Concat(blobSettings, []string{
		"path", "workspace_dir", "bucket", "prefix", "workspace_key_prefix", "address",
		"conn_str", "schema_name", "table_name", "namespace", "secret_suffix",
	})
	// remoteSettings locate the state of the backend named "remote". Its workspaces are a nested block.
	remoteSettings = []string{"organization", "workspaces.name", "workspaces.prefix"}
	// publicSettings are the azurerm and local backends' settings that are safe to print or to save in a plan.
	publicSettings = slices.Concat(blobSettings, []string{
		"path", "workspace_dir", "resource_group_name", "subscription_id", "lookup_blob_endpoint",
		"environment", "metadata_host", "tenant_id", "client_id",
	})
)

// backend says where a folder's states are kept.
type backend struct {
	// kind is the block's label, such as "azurerm". It is empty if there is no block.
	kind string
	// settings may hold credentials. A value that is not known is "".
	settings map[string]string
	// emptyFile is the path of a -backend-config file that holds no setting, if the user gave one.
	emptyFile string
	// keyInHCL is the key as written in the backend block. It is empty if a variable or init supplies the key.
	keyInHCL string
	// isOneState is set if the backend comes from [Environment.State]: one file or blob for every workspace.
	isOneState bool
	// isInitialised is set if `terraform init` has run in the folder with this same backend.
	isInitialised bool
	// mayPull is false if `state pull` would give a different state from the one that the user named.
	mayPull bool
	// dependsOnInit is set if the HCL alone does not locate the state.
	dependsOnInit bool
	// usesVariables is set if the backend block refers to variables, as OpenTofu allows.
	usesVariables bool
}

func (b backend) isRemote() bool { return b.kind != "" && b.kind != "local" }

// hasLocalPaths reports whether the states are files whose paths are known.
func (b backend) hasLocalPaths() bool {
	isUnknown := func(name string) bool {
		value, isSet := b.settings[name]
		return isSet && value == "" && b.usesVariables
	}
	return !b.isRemote() && !isUnknown("path") && !isUnknown("workspace_dir")
}

// missingBlobSettings returns the names of the settings that an azurerm backend still lacks.
func (b backend) missingBlobSettings() []string {
	return lists.Filter(blobSettings, func(name string) bool { return b.settings[name] == "" })
}

func (b backend) hasBlobs() bool { return b.kind == "azurerm" && len(b.missingBlobSettings()) == 0 }

func (b backend) statePath(dir, workspace string) string {
	path := cmp.Or(b.settings["path"], stateName)
	if workspace != DefaultWorkspace && !b.isOneState {
		path = filepath.Join(b.workspaceDir(), workspace, stateName)
	}
	return paths.From(dir, path)
}

func (b backend) workspaceDir() string { return cmp.Or(b.settings["workspace_dir"], workspacesName) }

func (b backend) blobName(workspace string) string {
	if workspace == DefaultWorkspace || b.isOneState {
		return b.settings["key"]
	}
	return b.settings["key"] + workspaceInfix + workspace
}

func (b backend) container() nsg.StateContainer {
	container := nsg.StateContainer{
		Account:      b.settings["storage_account_name"],
		Name:         b.settings["container_name"],
		Subscription: cmp.Or(b.settings["subscription_id"], os.Getenv("ARM_SUBSCRIPTION_ID")),
		Cloud:        b.settings["environment"],
		MetadataHost: b.settings["metadata_host"],
		SASToken:     cmp.Or(b.settings["sas_token"], os.Getenv("ARM_SAS_TOKEN")),
	}
	if b.settings["lookup_blob_endpoint"] == "true" {
		container.ResourceGroup = b.settings["resource_group_name"]
	}
	return container
}

// listBlobs lists the blobs of all the workspaces of the root in dir.
func (b backend) listBlobs(ctx context.Context, dir string, opts Options) ([]Blob, error) {
	missing := strings.Join(b.missingBlobSettings(), ", ")
	if missing == "" {
		return listBlobs(ctx, opts, b.container(), b.settings["key"])
	}
	message := "the azurerm backend of " + dir + " lacks settings that `init` gives it: " + missing
	if b.emptyFile != "" {
		message += "; " + b.emptyFile + " holds no setting"
		hint := "write the settings in " + b.emptyFile + "; " + backendFileForm
		return nil, &nsg.Error{Message: message, Hint: hint, Err: ErrEmptyBackendFile}
	}
	hint := "give --backend-config what `init` gets, or list the root module's environments in .nsgtidy.yaml"
	if opts.Name != "" {
		hint = "add the settings to the environment's backend-config in .nsgtidy.yaml"
	}
	return nil, &nsg.Error{Message: message, Hint: hint, Err: ErrNoKey}
}

// workspacesAmong returns the workspaces that have a state among the blobs.
func (b backend) workspacesAmong(blobs []Blob) (workspaces []string) {
	for _, blob := range blobs {
		name, isWorkspace := strings.CutPrefix(blob.Name, b.settings["key"]+workspaceInfix)
		switch {
		case blob.Size == 0:
		case blob.Name == b.settings["key"]:
			workspaces = append(workspaces, DefaultWorkspace)
		case isWorkspace && isWorkspaceName(name):
			workspaces = append(workspaces, name)
		}
	}
	return workspaces
}

// findBackend resolves the backend as `terraform init` would. Unless the user gives settings, it uses those that
// init recorded, since they include the -backend-config values that the HCL lacks.
func (f *Folder) findBackend(ctx context.Context) (backend, error) {
	if f.opts.State != "" {
		return backendOfState(f.opts.State)
	}
	recorded, err := recordedBackend(f.Dir)
	if err != nil {
		return backend{}, err
	}
	given, err := readBackendConfig(ctx, f.opts.BackendConfig)
	if err != nil {
		return backend{}, err
	}
	b, err := f.backendIn(ctx, f.config)
	if err != nil {
		return backend{}, err
	}
	inHCL := maps.Clone(b.settings)
	isConfigured := len(f.opts.BackendConfig) > 0
	// A remote backend wins, whether the HCL or init's record names it, since a local state file is then stale.
	recordApplies := recorded.kind == b.kind || recorded.kind != "" && !b.isRemote()
	switch {
	case isConfigured && b.kind == "":
		return backend{}, &nsg.Error{
			Message: f.Dir + " has no backend block for the backend-config to complete",
			Hint:    "leave out the backend-config, or name the root module that it is for",
		}
	case isConfigured:
		maps.Copy(b.settings, given.settings)
		b.emptyFile = given.emptyFile
	case f.opts.Name != "" && f.opts.Workspace == "":
		// Ignore init's record: it belongs to whichever environment was initialised last.
	case recordApplies:
		b.kind = recorded.kind
		maps.Copy(b.settings, recorded.settings)
	}
	if !b.usesVariables && inHCL["key"] == b.settings["key"] {
		b.keyInHCL = inHCL["key"]
	}
	differs := func(name string) bool {
		return given.settings[name] != "" && given.settings[name] != recorded.settings[name]
	}
	b.isInitialised = recorded.kind == b.kind && isSamePlace(b.settings, recorded.settings) &&
		!slices.ContainsFunc(remoteSettings, differs)
	b.mayPull = b.isInitialised || !isConfigured && !recordApplies
	b.dependsOnInit = b.usesVariables || !isSamePlace(b.settings, inHCL)
	return b, nil
}

func isSamePlace(a, b map[string]string) bool {
	return !slices.ContainsFunc(placeSettings, func(name string) bool { return a[name] != b[name] })
}

// backendIn returns the backend as the HCL alone gives it.
func (f *Folder) backendIn(ctx context.Context, config *tfconfig.Config) (backend, error) {
	b := backend{settings: map[string]string{}}
	block := config.Backend
	if block == nil {
		return b, nil
	}
	b.kind = block.Type
	for _, name := range slices.Concat(placeSettings, publicSettings, []string{"sas_token"}) {
		argument := block.Attr(name)
		if argument == nil {
			continue
		}
		var variables tfconfig.Variables
		if !config.Root.Eval(argument.Expr).IsWhollyKnown() {
			b.usesVariables = true
			var err error
			if variables, err = f.variables(); err != nil {
				return b, err
			}
		}
		b.settings[name] = config.BackendSetting(ctx, name, variables)
	}
	return b, nil
}

// backendOfState returns the backend for a state file or an azurerm:// blob.
func backendOfState(state string) (backend, error) {
	b := backend{kind: "local", isOneState: true, settings: map[string]string{"path": paths.Absolute(state)}}
	if err := roots.CheckAddress(state); err != nil || !paths.IsBlobAddress(state) {
		return b, err
	}
	container, key, err := parseBlobAddress(state)
	b.kind = "azurerm"
	b.settings = map[string]string{
		"storage_account_name": container.Account,
		"container_name":       container.Name,
		"key":                  key,
	}
	return b, err
}

var settingName = regexp.MustCompile(`^\w+$`)

// cutSetting splits a backend-config of the form KEY=VALUE. Any other entry is a file.
func cutSetting(entry string) (name, value string, isSetting bool) {
	name, value, isSetting = strings.Cut(entry, "=")
	name = strings.TrimSpace(name)
	return name, strings.TrimSpace(value), isSetting && settingName.MatchString(name)
}

// IsBackendFile reports whether a backend-config is a file's path, and not KEY=VALUE.
func IsBackendFile(entry string) bool {
	_, _, isSetting := cutSetting(entry)
	return !isSetting
}

// PublicBackendConfig returns a -backend-config entry that is safe to print, with any possible secret replaced.
func PublicBackendConfig(entry string) string {
	if name, _, _ := cutSetting(entry); mayBeSecret(entry) {
		return name + "=YOUR_VALUE"
	}
	return entry
}

// mayBeSecret reports whether a backend-config must be neither shown nor stored.
func mayBeSecret(entry string) bool {
	name, value, isSetting := cutSetting(entry)
	isSwitch := value == "true" || value == "false"
	return isSetting && !isSwitch && !slices.Contains(publicSettings, name)
}

// readBackendConfig merges files and KEY=VALUE entries into a backend whose kind is empty. Later entries win.
func readBackendConfig(ctx context.Context, entries []string) (backend, error) {
	given := backend{settings: map[string]string{}}
	for _, entry := range entries {
		name, value, isSetting := cutSetting(entry)
		if name != "sas_token" && strings.Contains(entry, "&sig=") {
			return given, &nsg.Error{Message: "a backend-config holds a bare SAS token", Hint: "write sas_token=TOKEN"}
		}
		if isSetting {
			given.settings[name] = value
			continue
		}
		inFile, err := tfconfig.ReadBackendConfig(ctx, entry)
		if err != nil {
			const hint = "a backend-config is a file or KEY=VALUE, as for `terraform init -backend-config`; "
			return given, &nsg.Error{Message: err.Error(), Hint: hint + backendFileForm}
		}
		if len(inFile) == 0 { // init accepts such a file, so it matters only if a setting is missing
			given.emptyFile = entry
		}
		maps.Copy(given.settings, inFile)
	}
	// With an empty path, the local backend would fall back on a state that the user did not name.
	for _, name := range append([]string{"path"}, blobSettings...) {
		if value, isSet := given.settings[name]; isSet && value == "" {
			return given, &nsg.Error{
				Message: "the backend-config gives " + name + " a value that is empty, or is not a constant",
				Hint:    fmt.Sprintf(`write %s = "VALUE" in a file, or pass %[1]s=VALUE`, name),
			}
		}
	}
	return given, checkSpelling(given.settings)
}

// backendFileForm is the hint for an unusable backend file. It mentions line endings because Terraform does not
// end a line at a lone CR. Such a file looks fine in an editor, but is invalid or one long comment.
const backendFileForm = `a file has one setting on each line, as in key = "prod.tfstate", and LF or CRLF line endings`

// checkSpelling rejects near misses of blobSettings, since a typo would leave the backend block's value in
// force. Other unknown names pass, since each release of Terraform adds some.
func checkSpelling(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		for _, known := range blobSettings {
			if name != known && levenshtein.Distance(strings.ToLower(name), known, nil) <= 1+len(known)/10 {
				return &nsg.Error{Message: "the backend has no setting " + name, Hint: "write " + known}
			}
		}
	}
	return nil
}

// lenientJSON accepts what Terraform's own JSON library does.
var lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// recordedBackend returns the backend that init has recorded in a folder. Its kind is empty if there is none.
func recordedBackend(dir string) (backend, error) {
	path := filepath.Join(tfconfig.DataDir(dir), stateName)
	text, err := readOptional(path)
	if err != nil || len(text) == 0 {
		return backend{}, err
	}
	var record struct {
		Backend struct {
			Type   string         `json:"type"`
			Config map[string]any `json:"config"`
		} `json:"backend"`
	}
	err = json.Unmarshal(text, &record, lenientJSON)
	if kind := record.Backend.Type; err != nil || kind != "" && !settingName.MatchString(kind) {
		return backend{}, &nsg.Error{
			Message: path + " is damaged, so it is not known where the state is kept",
			Hint:    "run `terraform init -reconfigure`",
		}
	}
	return backend{kind: record.Backend.Type, settings: settingTexts(record.Backend.Config)}, nil
}

// settingTexts flattens a backend's JSON settings into strings. Nested names have dots, as in "workspaces.name".
func settingTexts(config map[string]any) map[string]string {
	settings := map[string]string{}
	for name, value := range config {
		if block, isBlock := value.(map[string]any); isBlock {
			for inner, text := range settingTexts(block) {
				settings[name+"."+inner] = text
			}
		} else if value != nil {
			settings[name] = fmt.Sprint(value)
		}
	}
	return settings
}

// readOptional returns a small file's text, or nothing if there is no such file.
func readOptional(path string) ([]byte, error) {
	text, err := textfile.ReadFile(path, maxRecordSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}
