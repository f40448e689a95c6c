package config

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	clusterStateName = "constellation-state.yaml"
	clusterConfName  = "constellation-conf.yaml"
	clusterTerraform = "constellation-terraform"
)

// Cluster holds the settings that are read from a Constellation cluster's folder.
type Cluster struct {
	NSG    nsg.ID
	Tenant string
	Debug  bool
}

// IsClusterFolder reports whether a Constellation cluster was created in dir.
func IsClusterFolder(dir string) bool { return paths.Exists(filepath.Join(dir, clusterStateName)) }

// ClusterSources returns the Terraform folder in a cluster's folder, if it exists.
func ClusterSources(dir string) []string {
	folder := filepath.Join(dir, clusterTerraform)
	if !paths.Exists(folder) {
		return nil
	}
	return []string{folder}
}

// IsDebugCluster reports whether dir is the folder of a debug cluster that has this NSG.
func IsDebugCluster(dir string, id nsg.ID) bool {
	cluster, err := ReadCluster(dir)
	return err == nil && cluster.Debug && cluster.NSG.Matches(id)
}

// ReadCluster reads a cluster's folder. Its files hold secrets too, so no other
// field is decoded and no error quotes them.
func ReadCluster(dir string) (Cluster, error) {
	var state struct {
		Infrastructure struct {
			// UID is a string so that a value such as 12345e67 is not parsed as a number.
			UID   string `yaml:"uid"`
			Azure struct {
				Subscription  string `yaml:"subscriptionID"`
				ResourceGroup string `yaml:"resourceGroup"`
				NSG           string `yaml:"networkSecurityGroupName"`
			} `yaml:"azure"`
		} `yaml:"infrastructure"`
	}
	var conf struct {
		Name     string `yaml:"name"`
		Debug    bool   `yaml:"debugCluster"`
		Provider struct {
			Azure struct {
				Subscription  string `yaml:"subscription"`
				Tenant        string `yaml:"tenant"`
				ResourceGroup string `yaml:"resourceGroup"`
			} `yaml:"azure"`
		} `yaml:"provider"`
	}
	statePath := filepath.Join(dir, clusterStateName)
	confPath := filepath.Join(dir, clusterConfName)
	if err := cmp.Or(readClusterFile(statePath, &state), readClusterFile(confPath, &conf)); err != nil {
		return Cluster{}, err
	}
	live := state.Infrastructure.Azure
	wanted := conf.Provider.Azure
	id := nsg.ID{
		Subscription:  cmp.Or(live.Subscription, wanted.Subscription),
		ResourceGroup: cmp.Or(live.ResourceGroup, wanted.ResourceGroup),
		Name:          live.NSG,
	}
	if id.Name == "" && conf.Name != "" && state.Infrastructure.UID != "" {
		id.Name = conf.Name + "-" + state.Infrastructure.UID
	}
	if id.Name == "" || id.ResourceGroup == "" {
		return Cluster{}, &nsg.Error{
			Message: statePath + " does not describe a cluster that was created on Azure",
			Hint:    clusterHint,
		}
	}
	return Cluster{NSG: id, Tenant: wanted.Tenant, Debug: conf.Debug}, nil
}

const clusterHint = "use the folder in which the cluster was created, or name it with --cluster NAME --cluster-id UID"

func readClusterFile(path string, into any) error {
	content, err := textfile.ReadFile(path, maxYAML)
	if errors.Is(err, fs.ErrNotExist) {
		return &nsg.Error{Message: path + " does not exist", Hint: clusterHint, Err: err}
	}
	if err != nil {
		return &nsg.Error{Message: err.Error(), Hint: clusterHint, Err: err}
	}
	if err := yaml.Unmarshal(content, into); err != nil {
		where := cmp.Or(yamlLine.FindString(err.Error()), "unreadable")
		return &nsg.Error{
			Message: path + " is not Constellation's YAML (" + where + ")",
			Hint:    "repair the file, or name the cluster with --cluster NAME --cluster-id UID",
		}
	}
	return nil
}
