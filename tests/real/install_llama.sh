#!/usr/bin/env bash
# Puts llama-server and a very small model in .cache/llama, for test_llama_server.py. Needs Linux and micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=$PWD/.cache/llama
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

[ -x "$folder/bin/llama-server" ] || micromamba create -q -y -p "$folder" -c conda-forge 'llama.cpp=*=cpu*'
[ -f "$folder/model.gguf" ] && exit

# The model is published as safetensors. Ollama is here only to turn those into GGUF.
micromamba create -q -y -p "$scratch/ollama" -c conda-forge 'ollama=*=cpu*'
"${SIDELIGHT_VENV:-.venv}/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --quiet --local-dir "$scratch/model" \
    config.json model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json
echo "FROM $scratch/model" >"$scratch/Modelfile"
HOME=$scratch PATH=$scratch/ollama/bin:$PATH:/usr/sbin unshare --map-root-user --net bash -ec '
    ip link set lo up
    ollama serve &>"$HOME/ollama.log" &
    trap "kill $!" EXIT
    for _ in {1..60}; do ollama list &>/dev/null && break || sleep 1; done
    ollama create small --file "$HOME/Modelfile" &>>"$HOME/ollama.log" || { cat "$HOME/ollama.log"; exit 1; }
    cp "$(ollama show small --modelfile | sed -n "s/^FROM //p")" "$1"
' bash "$folder/model.gguf"
