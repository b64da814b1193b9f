"""The words that mark a street address, as patterns."""

from collector_svc.pii.wordlists import any_of

_SURE = "street avenue road boulevard blvd ave lane terrace crescent parkway pkwy highway hwy st rd"

# After the name, and unmistakable even in lower case.
SURE_TYPE = any_of(_SURE)
# After the name, and a street only when capitalised.
TYPE = (
    any_of(f"""{_SURE}
    alley arcade bend broadway brook bypass causeway chase chowk cir circle circuit close corner court
    courtyard cove creek crest crossing ct dale dr drive esplanade estate expressway field freeway garden
    gateway glen green grove harbor harbour haven heights hill hollow isle junction knoll lake landing ln loop
    manor marg meadow mews mount nagar orchard oval parade park passage pike pines pl place plain plaza
    prairie promenade quay ranch ridge rise row shore spring spur sq square str summit trace trail turnpike
    vale valley view village vista walk way wharf wood wynd""")
    + "s?"
)
LEADING_TYPE = any_of(r"""
    rue avenue boulevard bd chemin allée impasse quai place via viale corso piazza piazzale vicolo strada
    largo borgo contrada calle callejón carrer carrera camino paseo pasaje plaza ronda rambla glorieta
    avenida avda av rua travessa praça alameda estrada rodovia ul ulica aleja plac jalan""")
GLUED_TYPE = any_of(r"""
    stra(?:ss|ß)e str\. weg platz gasse allee damm ufer straat laan gracht plein kade steeg singel dreef
    gatan vägen gränd vej gade stræde veien vegen gata gate vei katu tie kuja polku braut vegur stræti""")
TRAILING_TYPE = any_of(r"""
    Stra(?:ss|ß)e Str\. Weg Platz Allee Gasse Ring utca út útja u\. tér krt\. rkp\. Sokak Caddesi""")
RUSSIAN_TYPE = any_of("""
    ул улиц[аеуы] пр пр-т просп проспекте? пер переул(?:ок|ке) бул бульваре? ш шоссе наб набережн(?:ая|ой)""")
UNIT_WORD = any_of(
    "apt apartment suite ste flat unit floor fl room building bldg box level piso puerta piano"
)
INTRODUCTION = any_of(r"""
    address(?:\sis|\sto|\swith)? (?:live[sd]?|living|located|resides?|residing)\s(?:at|on)
    (?:ship|shipped|deliver|delivered|mail|send\sit)\s(?:it\s)?to""")
