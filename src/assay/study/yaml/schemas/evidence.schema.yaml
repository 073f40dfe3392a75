!include task#evidence
