package source

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// flags returns the command-line flags that choose a folder's state and variables, with secret values replaced.
func (r Ref) flags() (words []string) {
	typed := r.Environment
	if r.Name != "" {
		words = []string{"--environment", r.Name}
		typed = r.ByFlags
	}
	for _, entry := range typed.BackendConfig {
		words = append(words, "--backend-config", tfrun.PublicBackendConfig(entry))
	}
	for _, path := range typed.VarFiles {
		words = append(words, "--var-file", nsg.PathWord(path))
	}
	return words
}

// flags returns the command-line flags that say how every source of the run is read.
func (o Options) flags() (words []string) {
	if o.Config != "" {
		words = append(words, "--config", nsg.PathWord(o.Config))
	}
	if o.Binary != "" {
		words = append(words, "--terraform-bin", nsg.PathWord(o.Binary))
	}
	return words
}
