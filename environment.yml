name: agent-cache-boost
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pandas
  - matplotlib
  - lxml
  - jupyterlab
  - nbval
  - pip
  - pip:
      - -e .[lab]
